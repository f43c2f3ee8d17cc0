#define _GNU_SOURCE
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "supervisor.h"
#include "system_calls.h"

static size_t count_of(bulkhead_strings list) { return *list ? 1 + count_of(list + 1) : 0; }

/// Fills `settings` with the host's values, only for the names that the unit lists, and then with the unit's own.
static void list_settings(const char **settings, const struct bulkhead_plan *unit, int from_host) {
    static char entries[(1 << 20) + 1];
    const char *end = entries + read_sealed(from_host, entries, sizeof entries);
    for (bulkhead_strings name = unit->variables; *name; name++) {
        const char *entry = entries;
        size_t length = strlen(*name);
        while (entry < end && (strncmp(entry, *name, length) != 0 || entry[length] != '=')) entry += strlen(entry) + 1;
        if (entry < end) *settings++ = entry;
    }
    memcpy(settings, unit->settings, (count_of(unit->settings) + 1) * sizeof *settings);
}

/// A system unit has mounts of its own, in which the path's name may lead elsewhere or nowhere.
static struct bulkhead_chosen_path place(const struct chosen *chosen, size_t index, char path[PATH_MAX]) {
    char link[32];
    struct stat held, named;
    snprintf(link, sizeof link, "/proc/self/fd/%d", chosen->file);
    bool is_reachable = !getenv("BULKHEAD_OWN_MOUNTS") && readlink(link, path, PATH_MAX - 1) > 0 &&
                        fstat(chosen->file, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
                        held.st_ino == named.st_ino;
    if (!is_reachable) snprintf(path, PATH_MAX, "/proc/self/fd/%zu", bulkhead_first_chosen + index);
    enum bulkhead_access access = chosen->is_writable ? bulkhead_access_write : bulkhead_access_read;
    return (struct bulkhead_chosen_path){chosen->name, {path, access, true, chosen->file}, !is_reachable};
}

/// Notes which file `path` leads to or, if that is empty, which `file` is.
static void take_stamp(struct helper *helper, int file, const char *path) {
    struct stat status = {0};
    fstatat(file, path, &status, AT_EMPTY_PATH);
    snprintf(helper->stamp, sizeof helper->stamp, "%ju.%jd.%jd", (uintmax_t)status.st_ino, (intmax_t)status.st_size,
             (intmax_t)status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec);
}

bool helper_is_verified(const struct helper *helper, const struct request *request, struct report *report) {
    if (strcmp(request->stamp, "-") == 0 || strcmp(request->stamp, helper->stamp) == 0) return true;
    refuse(report, "invalid", "It runs another file than the one that the host verified. Restart it, or install it again.");
    return false;
}

/// `executable` is the open file that has been checked. Its rule is tied to that, so one that is put in its place is denied.
static bool start(struct helper *helper, const struct options *options, const struct request *request, int executable) {
    struct bulkhead_plan plan = options->plan;
    struct bulkhead_rule rules[plan.rule_count + 1];
    for (size_t index = 0; index < plan.rule_count; index++) {
        rules[index] = plan.rules[index];
        if (strcmp(rules[index].path, plan.executable) == 0) rules[index].file = executable;
    }
    plan.rules = rules;
    const char *settings[count_of(plan.variables) + count_of(plan.settings) + 1];
    list_settings(settings, &options->plan, request->variables);
    plan.settings = settings;
    char signers[4096], paths[bulkhead_most_chosen][PATH_MAX] = {0};
    if (read_sealed(request->signers, signers, sizeof signers) > 0) plan.signers = signers;
    struct bulkhead_chosen_path chosen[bulkhead_most_chosen];
    for (size_t index = 0; index < request->chosen_count; index++) chosen[index] = place(&request->chosen[index], index, paths[index]);
    plan.chosen = chosen;
    plan.chosen_count = request->chosen_count;
    plan.socket = request->socket;
    plan.broker = request->broker;
    plan.client_description = request->client_description;
    plan.limits = request->limits;
    plan.most_forks = request->wants_template ? options->most_forks : 0;
    // The limit of a unit that may have forks is for them all together.
    bool has_cgroup = !options->most_forks && bulkhead_has_memory_cgroup(getpid(), ".service");
    // A host may have asked for less than the unit has.
    plan.has_cgroup = has_cgroup && plan.limits.memory_bytes == options->plan.limits.memory_bytes;
    if (!bulkhead_start_helper(&plan, &helper->started)) return false;
    if (has_cgroup) helper->started.process.layers |= bulkhead_layer_cgroup;
    return true;
}

static void report_failure(const struct bulkhead_failure *failure, struct report *report) {
    const char *advice = failure->advice ? failure->advice : "";
    if (failure->lacks_sandbox || !failure->call) return refuse(report, failure->call ? "sandbox" : "launch", "%s", advice);
    refuse(report, "launch", "%s: %s.%s%s", failure->call, strerror(failure->error), *advice ? " " : "", advice);
}

static void release(struct helper *helper) {
    bulkhead_release_helper(helper->started);
    bulkhead_close(&helper->started.process.lifeline);
    bulkhead_close(&helper->started.printed);
    bulkhead_close(&helper->started.errors);
    free(helper->printed.bytes);
    free(helper->errors.bytes);
    *helper = no_helper;
}

bool helper_start(struct helper *helper, const struct options *options, const struct request *request,
                  struct report *report) {
    int executable = open(options->plan.executable, O_PATH | O_CLOEXEC);
    take_stamp(helper, executable, "");
    bool is_verified = helper_is_verified(helper, request, report);
    bool has_started = is_verified && start(helper, options, request, executable);
    bulkhead_close(&executable);
    if (has_started) {
        const char *notice = helper->started.notice;
        helper->name = options->name;
        if (notice) fprintf(stderr, "<4>bulkhead-supervisor: %s is only partly confined. %s\n", helper->name, notice);
        // The kernel lets nobody write to a file while it runs, so what holds now held when it was executed.
        take_stamp(helper, AT_FDCWD, options->plan.executable);
        if (helper_is_verified(helper, request, report)) return true;
        helper_kill(helper);
        bulkhead_reap(&helper->started.process, &helper->usage, &helper->was_signalled, &helper->status);
    } else if (helper->started.failure.lacks_forks) {
        dprintf(request->socket, BULKHEAD_TEMPLATE_UNFIT "%s\n", helper->started.failure.advice);
        refuse(report, "launch", "It has no template, because %s.", helper->started.failure.advice);
    } else if (is_verified) {
        report_failure(&helper->started.failure, report);
    }
    release(helper);
    return false;
}

void helper_fork(struct helper *fork, const struct helper *template, int socket, int broker, struct report *report) {
    fork->name = template->name;
    if (bulkhead_fork_helper(template->started.as_template, socket, broker, &fork->started)) return;
    report_failure(&fork->started.failure, report);
    release(fork);
}

/// Each line gets the helper's name, so that a helper can't pass for the supervisor.
static void log_line(int level, const char *text, void *context) {
    enum { INFO = 6 };
    const struct helper *helper = context;
    printf("<%d>[%s %d] %s\n", level ? level : INFO, helper->name, helper->started.process.pid, text);
}

void helper_relay(struct helper *helper, struct bulkhead_output *output, int *pipe) {
    // So few that, even as empty lines, they fit in a journal's socket that `poll` has called writable.
    enum { RELAY_BYTES = 1024 };
    if (!bulkhead_output_read(output, *pipe, RELAY_BYTES)) bulkhead_close(pipe);
    bulkhead_output_relay(output, *pipe < 0, log_line, helper);
    fflush(stdout);
}

void helper_kill(struct helper *helper) {
    helper->was_killed = helper_is_running(helper);
    if (helper->was_killed) bulkhead_end(helper->started.process.lifeline);
}

void helper_reap(struct helper *helper, struct report *report) {
    bulkhead_reap(&helper->started.process, &helper->usage, &helper->was_signalled, &helper->status);
    bulkhead_output_read_rest(&helper->printed, helper->started.printed);
    bulkhead_output_read_rest(&helper->errors, helper->started.errors);
    const char *how = helper->was_signalled ? "signal" : "exit";
    report->count = (size_t)snprintf(report->bytes, sizeof report->bytes, "used %" PRId64 " %" PRId64 "\n%s %d%s%s\n",
                                     helper->usage.processor_microseconds, helper->usage.peak_bytes, how, helper->status,
                                     *helper->usage.cause ? " " : "", helper->usage.cause);
    size_t count = helper->errors.count < bulkhead_tail_bytes ? helper->errors.count : bulkhead_tail_bytes;
    if (count > 0) memcpy(report->bytes + report->count, helper->errors.bytes + helper->errors.count - count, count);
    report->count += count;
}

void helper_clear_up(struct helper *helper) {
    bulkhead_output_relay(&helper->printed, true, log_line, helper);
    bulkhead_output_relay(&helper->errors, true, log_line, helper);
    fflush(stdout);
    // That is how each helper ends whose host has gone, and any other reason for it has been logged.
    bool is_own_doing = helper->was_killed && helper->was_signalled && helper->status == SIGKILL &&
                        (!*helper->usage.cause || helper->has_lost_template);
    if (helper->status != 0 && !is_own_doing) log_crash(helper);
    release(helper);
}
