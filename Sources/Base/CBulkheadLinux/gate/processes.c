// Threads, signals and process groups, and which processes are a helper's own.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "gate.h"

enum { MOST_GENERATIONS = 1024, MOST_RELATIVES = 1 << 16 };

/// With -1 for `proc`, it uses the launcher's.
static int open_process(int proc, pid_t id) {
    char path[32];
    snprintf(path, sizeof path, proc < 0 ? "/proc/%d" : "%d", id);
    return openat(proc, path, O_PATH | O_CLOEXEC);
}

bool bulkhead_gate_stat_descriptor(const struct question *question, struct stat *status) {
    char name[32];
    snprintf(name, sizeof name, "fd/%d", (int)question->notice.data.args[0]);
    return fstatat(question->asker, name, status, 0) == 0;
}

// A process chooses its name, which comes first, but the kernel escapes any line feed in it.
long bulkhead_gate_status(int process, const char *name) {
    char text[8192], start[32];
    snprintf(start, sizeof start, "\n%s:", name);
    char *rest = bulkhead_read_start(process, "status", text, sizeof text) ? strstr(text, start) : NULL;
    if (rest) rest += strlen(start);
    long number = 0;
    while (rest && *rest == '\t') number = strtol(rest, &rest, 0);
    return number;
}

/// Each thread has a list of its own.
static void add_children(int process, pid_t *family, size_t *count) {
    DIR *threads = bulkhead_open_folder(process, "task");
    for (struct dirent *thread; threads && (thread = readdir(threads));) {
        char path[sizeof thread->d_name + sizeof "/children"];
        if (*thread->d_name == '.') continue;
        snprintf(path, sizeof path, "%s/children", thread->d_name);
        int file = openat(dirfd(threads), path, O_RDONLY | O_CLOEXEC);
        FILE *list = file < 0 ? NULL : fdopen(file, "r");
        while (list && *count < MOST_RELATIVES && fscanf(list, "%d", &family[*count]) == 1) ++*count;
        if (list) fclose(list); else if (file >= 0) close(file);
    }
    if (threads) closedir(threads);
}

void bulkhead_gate_visit_family(const struct gate *gate, void (*visit)(pid_t, int, void *), void *context) {
    // A template's children are its forks, and the programs that those have left behind. It is to blame for neither.
    bool has_programs = gate->may_have_programs && !(gate->arrivals && gate->arrivals->has_begun);
    pid_t *family = malloc((has_programs ? MOST_RELATIVES : 1) * sizeof *family);
    if (!family) return;
    family[0] = has_programs && gate->keeper ? gate->keeper : gate->helper;
    for (size_t next = 0, count = 1; next < count; next++) {
        int process = open_process(-1, family[next]);
        if (process < 0) continue;
        if (family[next] != gate->keeper) visit(family[next], process, context);
        if (has_programs) add_children(process, family, &count);
        // Some kernels are built without those lists.
        if (count == 1 && *family == gate->keeper) family[count++] = gate->helper;
        close(process);
    }
    free(family);
}

// RLIMIT_NPROC won't do: it counts all of a user's threads, and doesn't hold for root.
long bulkhead_gate_start_thread(const struct question *question) {
    // The folder has a link for each thread, besides its own two.
    struct stat threads;
    bool has_room = fstatat(question->asker, "task", &threads, 0) == 0 && threads.st_nlink < question->gate->limits.threads + 2;
    return has_room ? GO_AHEAD : -EAGAIN;
}

int bulkhead_gate_open_proc(const struct question *question) {
    return question->gate->has_namespaces ? openat(question->asker, "root/proc", O_PATH | O_CLOEXEC) : open("/proc", O_PATH | O_CLOEXEC);
}

pid_t bulkhead_gate_ancestor_below(pid_t top, int proc, int process) {
    pid_t id = (pid_t)bulkhead_gate_status(process, "Tgid"), parent_id = (pid_t)bulkhead_gate_status(process, "PPid");
    for (int generation = 0; generation < MOST_GENERATIONS && parent_id > 1 && parent_id != top; generation++) {
        int parent = open_process(proc, id = parent_id);
        if (parent < 0) return 0;
        parent_id = (pid_t)bulkhead_gate_status(parent, "PPid");
        close(parent);
    }
    return parent_id == top ? id : 0;
}

/// A keeper or a fork adopts every orphan, so nothing leaves its family. In namespaces, a keeper is their first process.
bool bulkhead_gate_is_in_family(const struct gate *gate, int proc, int process) {
    if (gate->keeper) return bulkhead_gate_ancestor_below(gate->has_namespaces ? 1 : gate->keeper, proc, process);
    return bulkhead_gate_status(process, "Tgid") == gate->inner_id || bulkhead_gate_ancestor_below(gate->inner_id, proc, process);
}

static long signal_process(const struct question *question, pid_t id) {
    int proc = bulkhead_gate_open_proc(question);
    if (proc < 0) return -EPERM;
    int process = open_process(proc, id);
    long result = process >= 0 && bulkhead_gate_is_in_family(question->gate, proc, process) ? GO_AHEAD : -EPERM;
    // If it has been reaped meanwhile, its ID may be another's.
    if (process < 0 || faccessat(process, "status", F_OK, 0) < 0) result = -ESRCH;
    if (process >= 0) close(process);
    close(proc);
    return result;
}

struct group_search {
    pid_t group;
    bool is_found;
};

static void look_for_group(pid_t id, int process, void *context) {
    (void)id;
    struct group_search *search = context;
    search->is_found |= bulkhead_gate_status(process, "NSpgid") == search->group;
}

/// A group lies within one session, and the helper starts in a new one. So a group with one member inside has all there.
long bulkhead_gate_signal(const struct question *question) {
    pid_t target = (pid_t)question->notice.data.args[0];
    if (target > 0) return signal_process(question, target);
    if (question->notice.data.nr != SYS_kill || target == -1 || target == INT32_MIN) return -EPERM;
    if (target == 0) return GO_AHEAD;
    struct group_search search = {-target, false};
    bulkhead_gate_visit_family(question->gate, look_for_group, &search);
    return search.is_found ? GO_AHEAD : -ESRCH;
}

/// Foundation's Process watches its program through a loopback socket, and without one it would wait for ever. It also
/// asks for a new group, so refusing that to the helper's own code makes it throw. Nothing else depends on this answer.
long bulkhead_gate_set_group(const struct question *question) {
    struct stat own, helpers;
    int helper = open_process(-1, question->gate->helper);
    bool is_helpers_code = fstatat(question->asker, "exe", &own, 0) == 0 && fstatat(helper, "exe", &helpers, 0) == 0 &&
                           own.st_dev == helpers.st_dev && own.st_ino == helpers.st_ino;
    if (helper >= 0) close(helper);
    return is_helpers_code ? -EPERM : GO_AHEAD;
}
