// A fork starts with its template's sandbox, and narrows it with a Landlock domain and a filter of its own. No process
// can trace or signal one outside its domain, and its domain has a rule for its own temporary folder and for no other.
// Apart from that, the domain repeats the template's rules.
#define _GNU_SOURCE
#include "separating.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../confine/landlock.h"
#include "../confine/layers.h"
#include "../system/files.h"
#include "crash_report.h"
#include "extra_filters.h"
#include "passing.h"

struct open_rule {
    int file;
    bool is_folder;
    enum bulkhead_access access;
};

/// A path that leads to another file by now gets no rule, as the template has none for that file.
static int open_rule(struct separation *separation, const char *path, const struct noted_rule *noted) {
    struct stat status;
    int file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0) return errno == EMFILE || errno == ENFILE || errno == ENOMEM ? -1 : 0;
    if (fstat(file, &status) < 0 || (noted->inode && (status.st_dev != noted->device || status.st_ino != noted->inode))) return close(file);
    struct open_rule *rules = realloc(separation->rules, (separation->rule_count + 1) * sizeof *rules);
    if (!rules) return -1;
    separation->rules = rules;
    rules[separation->rule_count++] = (struct open_rule){file, S_ISDIR(status.st_mode), noted->access};
    return 0;
}

static int make_ruleset(const struct separation *separation) {
    int version = separation->plan.landlock_version, ruleset = bulkhead_landlock_create(version, separation->plan.has_network);
    for (const struct open_rule *rule = separation->rules; ruleset >= 0 && rule < separation->rules + separation->rule_count; rule++) {
        if (bulkhead_landlock_allow(ruleset, version, rule->file, rule->is_folder, rule->access, 0) < 0) return -1;
    }
    return ruleset;
}

int bulkhead_prepare_separation(struct separation *separation) {
    struct fork_plan *plan = &separation->plan;
    if (pread(TEMPLATE_PLAN, plan, sizeof *plan, 0) != sizeof *plan) return errno = EPROTO, -1;
    struct noted_rule noted;
    for (off_t offset = sizeof *plan; pread(TEMPLATE_PLAN, &noted, sizeof noted, offset) == sizeof noted; offset += sizeof noted + noted.path_bytes) {
        char path[PATH_MAX] = {0};
        if (noted.path_bytes >= sizeof path || pread(TEMPLATE_PLAN, path, noted.path_bytes, offset + (off_t)sizeof noted) < 0) continue;
        if (open_rule(separation, path, &noted) < 0) return -1;
    }
    // The template's own rules still decide what can be read there.
    if (open_rule(separation, "/proc", &(struct noted_rule){.access = bulkhead_access_read}) < 0) return -1;
    separation->ruleset = -1;
    if (*plan->folders) return 0;
    if ((separation->ruleset = make_ruleset(separation)) < 0) return -1;
    while (separation->rule_count > 0) close(separation->rules[--separation->rule_count].file);
    return 0;
}

static int check(const char *call, long result) {
    if (result >= 0) return (int)result;
    dprintf(STDERR_FILENO, "Can't set up the fork: %s: %s.\n", call, strerror(errno));
    _exit(127);
}

static void confine(const struct separation *separation, const char *folder) {
    int ruleset = separation->ruleset;
    if (ruleset < 0) {
        ruleset = check("landlock_create_ruleset", make_ruleset(separation));
        int own = check("open", open(folder, O_PATH | O_CLOEXEC));
        check("landlock_add_rule", bulkhead_landlock_allow(ruleset, separation->plan.landlock_version, own, true, bulkhead_access_temporary, 0));
    }
    check("landlock_restrict_self", syscall(SYS_landlock_restrict_self, ruleset, 0));
    check("seccomp", bulkhead_forbid_forking(separation->plan.has_programs));
}

static void take_limits(const struct separation *separation) {
    uint64_t seconds = separation->plan.processor_seconds, files = separation->plan.open_files;
    struct rlimit limit;
    check("getrlimit", getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = separation->soft_open_files;
    check("setrlimit", setrlimit(RLIMIT_NOFILE, &limit));
    if (files) check("setrlimit", bulkhead_lower_limit(RLIMIT_NOFILE, files, files));
    if (seconds) check("setrlimit", bulkhead_lower_limit(RLIMIT_CPU, seconds, seconds + 1));
}

static void close_templates_descriptors(const struct separation *separation, int lifeline, bool has_broker) {
    const struct open_files *open_files = &separation->open_files;
    int kept[open_files->count + 5];
    memcpy(kept, (const int[]){STDOUT_FILENO, STDERR_FILENO, TEMPLATE_CHANNEL, has_broker ? TEMPLATE_PLAN : -1, lifeline}, 5 * sizeof(int));
    for (size_t index = 0; index < open_files->count; index++) kept[5 + index] = open_files->files[index].descriptor;
    bulkhead_close_all_but(kept, open_files->count + 5);
}

void bulkhead_separate(const struct separation *separation, const char *folder_name, const int *descriptors, size_t count) {
    int lifeline = descriptors[FORK_LIFELINE], id = getpid();
    bool has_broker = count > FORK_BROKER;
    for (size_t index = FORK_PRINTED; index < count; index++) check("dup2", dup2(descriptors[index], (int)index));
    // The launcher tells the gate of this fork meanwhile.
    check("send", bulkhead_send(lifeline, &id, sizeof id, NULL, 0));
    if (separation->plan.has_programs) {
        check("setsid", setsid());
        check("prctl", prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0));
        check("prctl", prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0));
    }
    char folder[PATH_MAX + 16];
    if (*folder_name) snprintf(folder, sizeof folder, "%s/%s", separation->plan.folders, folder_name);
    confine(separation, *folder_name ? folder : "");
    // Landlock has confined only this thread.
    if (!__libc_single_threaded && bulkhead_has_other_threads()) {
        dprintf(STDERR_FILENO, "This helper can't be forked, because a library starts a thread from a pthread_atfork handler. "
                               "Set that library up in init(), or remove ForkFromTemplate().\n");
        _exit(127);
    }
    close_templates_descriptors(separation, lifeline, has_broker);
    if (read(lifeline, &(char){0}, 1) != 1) _exit(127);
    close(lifeline);

    // This becomes its standard input.
    check("open /dev/null", open("/dev/null", O_RDONLY));
    check("open", bulkhead_reopen_files(&separation->open_files));
    if (*folder_name) {
        check("chdir", chdir(folder));
        check("setenv", setenv("HOME", folder, true) | setenv("TMPDIR", folder, true));
    }
    if (has_broker) check("setenv", setenv("BULKHEAD_BROKER", "1", true));
    bulkhead_keep_spare_for_crash();
    take_limits(separation);
    sigaction(SIGCHLD, &separation->on_child, NULL);
    sigprocmask(SIG_SETMASK, &separation->signal_mask, NULL);
}
