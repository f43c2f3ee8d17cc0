// The keeper is the first process of a helper's PID namespace. The helper can't be that itself, since the kernel would
// drop the signals that are meant to end it, such as that of `abort`.
//
// It shares the launcher's memory and never execs, so it costs a large host no more than a small one, and needs no
// program. Once the helper has started it only waits, under a filter that allows nothing else. The helper can't see or
// reach it, because it has capabilities in their user namespace and the helper has none.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch.h"
#include "surroundings.h"
#include "system_calls.h"

BULKHEAD_BEGIN_UNSANITIZED

#define check(call, value) bulkhead_launch_check(keeper->launch, call, value)

enum { MOST_TRIES = 64 };

struct bulkhead_keeper {
    /// Only until `is_starting` is cleared, by the keeper or, if it ends, by the kernel.
    struct launch *launch;
    atomic_int is_starting;
    bool has_started, is_unsupported;
    char user_map[32], group_map[32];
    /// The launcher's /proc.
    int outer_proc;
    int tries;
    bool wants_another_try;
    /// How the helper ended. `si_pid` is 0 if the keeper didn't live to see it.
    siginfo_t ending;
    _Alignas(16) char stack[64 << 10];
};

static long write_file(int folder, const char *path, const char *text) {
    int file = raw_open(folder, path, O_WRONLY);
    if (file < 0) return -1;
    long result = syscall(SYS_write, file, text, strlen(text));
    if (result >= 0) raw_close(file);
    return result;
}

/// The caller's ID in the namespace of this /proc, or -1.
static int id_in(int proc) {
    char text[16] = {0};
    return readlinkat(proc, "self", text, sizeof text - 1) < 0 ? -1 : atoi(text);
}

static void set_last_id(int proc, int id) {
    char text[16] = {0}, *start = text + sizeof text - 1;
    do *--start = (char)('0' + id % 10); while (id /= 10);
    write_file(proc, "sys/kernel/ns_last_pid", start);
}

// The helper gets the same ID inside its namespace as outside, so that what it says of itself in a log, a lock or a
// file's name is unique and true. The outer one can only be guessed, and another process may take it first.
static int become_helper(void *context) {
    struct bulkhead_keeper *keeper = context;
    int id = keeper->launch->result.pid = (int)check("readlink /proc/self", id_in(keeper->outer_proc));
    keeper->wants_another_try = id != syscall(SYS_getpid) && ++keeper->tries < MOST_TRIES;
    return keeper->wants_another_try ? 0 : bulkhead_become_program(keeper->launch);
}

static int start_helper(struct bulkhead_keeper *keeper, int inner_proc) {
    for (int last = id_in(keeper->outer_proc);; last = keeper->launch->result.pid) {
        set_last_id(inner_proc, last);
        keeper->wants_another_try = false;
        int flags = CLONE_VM | CLONE_VFORK | SIGCHLD;
        int helper = (int)check("clone", raw_clone(become_helper, keeper->launch->stack, flags, keeper));
        if (!keeper->wants_another_try) return helper;
        syscall(SYS_wait4, helper, NULL, 0, NULL);
    }
}

// From the wake on, the launching thread runs again and may end. Its thread-local storage is also this process's, so
// nothing here may use that: no stack protector, and no call that fails and sets errno.
__attribute__((no_stack_protector, noinline)) static void wait_for(struct bulkhead_keeper *keeper, int helper) {
    keeper->has_started = true;
    atomic_store(&keeper->is_starting, 0);
    syscall(SYS_futex, &keeper->is_starting, FUTEX_WAKE, 1, NULL, NULL, 0);
    // The helper's orphans come here too.
    siginfo_t ending;
    do syscall(SYS_waitid, P_ALL, 0, &ending, WEXITED | __WALL, NULL); while (ending.si_pid != helper);
    keeper->ending.si_code = ending.si_code;
    keeper->ending.si_status = ending.si_status;
    keeper->ending.si_pid = helper;
    syscall(SYS_exit, 0);
}

// Otherwise a host that later gave up privileges of its own could have them back by writing to this process's stack.
static long only_wait(void) {
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
    static const struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(SYS_waitid),
        ALLOW(SYS_futex),
        ALLOW(SYS_exit),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog program = {sizeof steps / sizeof *steps, (struct sock_filter *)steps};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
}

static int keep(void *context) {
    struct bulkhead_keeper *keeper = context;
    struct bulkhead_spawn_result *result = &keeper->launch->result;
    // It has the host's handlers, and glibc has left two signals of its own unblocked.
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, NULL, sizeof(uint64_t));
    keeper->is_unsupported = true;
    check("close_range", syscall(SYS_close_range, ~0U, ~0U, 0));
    check("write setgroups", write_file(keeper->outer_proc, "self/setgroups", "deny"));
    check("write uid_map", write_file(keeper->outer_proc, "self/uid_map", keeper->user_map));
    check("write gid_map", write_file(keeper->outer_proc, "self/gid_map", keeper->group_map));
    int inner_proc = (int)check("mount proc", bulkhead_mount_proc());
    const struct bulkhead_confinement *confinement = keeper->launch->request->confinement;
    const char *call = NULL;
    if (bulkhead_view_enter(&confinement->view, &call, &keeper->is_unsupported) < 0) check(call, -1);
    keeper->is_unsupported = false;
    check("landlock_add_rule /proc", bulkhead_confinement_allow_own_proc(confinement));
    result->layers |= bulkhead_layer_namespaces;

    prctl(PR_SET_NAME, "bulkhead-keeper", 0, 0, 0);
    syscall(SYS_setsid);
    // If the host ignores SIGCHLD, no child's status would be kept.
    syscall(SYS_rt_sigaction, SIGCHLD, (const uint64_t[4]){0}, NULL, sizeof(uint64_t));
    int helper = start_helper(keeper, inner_proc);
    if (result->failed_call) return 0;
    check("close_range", syscall(SYS_close_range, 0, ~0U, 0));
    check("seccomp", only_wait());
    wait_for(keeper, helper);
    return 0;
}

static bool is_shortage(int error) { return error == ENOMEM || error == EAGAIN || error == EMFILE || error == ENFILE; }

static void start_keeper(struct bulkhead_keeper *keeper) {
    struct bulkhead_spawn_result *result = &keeper->launch->result;
    snprintf(keeper->user_map, sizeof keeper->user_map, "%u %u 1", geteuid(), geteuid());
    snprintf(keeper->group_map, sizeof keeper->group_map, "%u %u 1", getegid(), getegid());
    // With no signal at its exit, a host's `wait` passes it over, and a debugger takes it for a thread.
    const int flags = CLONE_VM | CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_PIDFD | CLONE_CHILD_CLEARTID;
    if (raw_clone(keep, keeper->stack + sizeof keeper->stack, flags, keeper, &result->pidfd, NULL, &keeper->is_starting) < 0) {
        *result = (struct bulkhead_spawn_result){.pidfd = -1, .failed_call = "clone", .error = errno};
        keeper->is_unsupported = true;
        return;
    }
    // It fails, and so changes the errno that the two share, only once the keeper has finished with that.
    while (atomic_load(&keeper->is_starting)) syscall(SYS_futex, &keeper->is_starting, FUTEX_WAIT, 1, NULL, NULL, 0);
    if (keeper->has_started || result->failed_call) return;
    keeper->is_unsupported = false;
    result->failed_call = "clone";
    result->error = ECHILD;
}

bool bulkhead_start_kept(struct launch *launch) {
    struct bulkhead_spawn_result *result = &launch->result;
    if (bulkhead_are_fatal(bulkhead_calls_mounts) || bulkhead_are_fatal(bulkhead_calls_capset) ||
        bulkhead_are_fatal(bulkhead_calls_seccomp)) {
        return result->failed_call = "mount (a seccomp filter forbids what it takes)", result->error = EPERM, false;
    }
    struct bulkhead_keeper *keeper = result->keeper = malloc(sizeof *keeper);
    if (!keeper) return result->failed_call = "malloc", result->error = ENOMEM, true;
    memset(keeper, 0, offsetof(struct bulkhead_keeper, stack));
    keeper->launch = launch;
    keeper->is_starting = 1;
    keeper->outer_proc = bulkhead_off_standard(open("/proc", O_PATH | O_CLOEXEC));
    if (keeper->outer_proc >= 0 && id_in(keeper->outer_proc) == getpid()) {
        start_keeper(keeper);
        result->keeper = keeper;
    } else {
        result->failed_call = "open /proc";
        result->error = keeper->outer_proc < 0 ? errno : ESRCH;
        keeper->is_unsupported = true;
    }
    if (keeper->outer_proc >= 0) close(keeper->outer_proc);
    return !result->failed_call || !keeper->is_unsupported || is_shortage(result->error);
}

BULKHEAD_END_UNSANITIZED

int bulkhead_reap(int pidfd, struct bulkhead_keeper *keeper, bool waiting, bool *signalled, int *value) {
    const idtype_t by_pidfd = 3;  // P_PIDFD, which glibc names only from 2.36
    siginfo_t info = {0};
    int result;
    while ((result = waitid(by_pidfd, (id_t)pidfd, &info, WEXITED | __WALL | (waiting ? 0 : WNOHANG))) < 0 &&
           errno == EINTR) {}
    if (result == 0 && info.si_pid == 0) return 0;
    if (keeper && keeper->ending.si_pid) info = keeper->ending;
    free(keeper);
    *signalled = info.si_code != CLD_EXITED;
    *value = info.si_status;
    return info.si_pid ? 1 : -1;
}
