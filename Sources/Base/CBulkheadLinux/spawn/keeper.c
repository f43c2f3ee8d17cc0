// A keeper is the parent of a program, adopts all of that program's orphans, and ends them when the program ends or its
// lifeline closes. So the program may start others, in any group or session, and none outlives it. Only an unconfined
// helper may leave a process behind, by moving it out of its group.
//
// In namespaces, the keeper is their first process. The helper can't be that itself, since the kernel would drop the
// signals that are meant to end it, such as that of `abort`.
//
// It shares the launcher's memory and never execs, so it costs a large host no more than a small one, and needs no
// program. Once a helper has started, its keeper only waits, under a filter that allows little else. The helper can't
// reach it: it is outside the helper's Landlock domain, and has capabilities in their user namespace.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../fork/forking.h"
#include "../gate/cause.h"
#include "launch.h"
#include "surroundings.h"
#include "system_calls.h"

BULKHEAD_BEGIN_UNSANITIZED

#define check(call, value) bulkhead_launch_check(keeper->launch, call, value)

enum { LARGEST_PROCESS_ID = 1 << 22 };

struct bulkhead_keeper {
    /// These three last only until `is_starting` is cleared, by the keeper or, if it ends, by the kernel.
    struct launch *launch;
    int (*start_in_namespaces)(struct namespaces *);
    struct namespaces *namespaces;
    atomic_int is_starting;
    bool has_started;
    pid_t id;
    /// Whether it has to end orphans itself. The kernel empties a PID namespace when its first process ends.
    bool adopts;
    /// Its descriptors: for the lifeline, for SIGCHLD, and for the list of its children, which may be -1.
    int lifeline, signals, children;
    /// How the program ended. `si_pid` is 0 if the keeper didn't live to see it.
    siginfo_t ending;
    struct rusage usage;
    /// Null unless the program is a helper.
    struct cause *cause;
    _Alignas(16) char stack[64 << 10];
};

// Once the keeper has woken it, the launching thread runs again and may end. Its thread-local storage is also the
// keeper's, so nothing from then on may use that: no stack protector, and no call that sets errno.
#define ALONE __attribute__((no_stack_protector, noinline)) static

#define call(...) raw_call(__VA_ARGS__, 0)

/// Returns 1 if it has reaped a child, 0 if none has ended, and -1 if there are none.
ALONE int reap_child(struct bulkhead_keeper *keeper, int program, int options) {
    siginfo_t ending;
    // Until the program has ended, any child may turn out to be it.
    struct rusage *usage = keeper->ending.si_pid ? NULL : &keeper->usage;
    if (raw_call(SYS_waitid, P_ALL, 0, (long)&ending, WEXITED | __WALL | options, (long)usage) < 0) return -1;
    if (ending.si_pid == program && !keeper->ending.si_pid) {
        keeper->ending.si_code = ending.si_code;
        keeper->ending.si_status = ending.si_status;
        keeper->ending.si_pid = program;
    }
    return ending.si_pid != 0;
}

/// Until a child is reaped, its ID can't pass to another process.
ALONE bool kill_if_child(long id) {
    siginfo_t ending;
    if (id <= 0 || call(SYS_waitid, P_PID, id, (long)&ending, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0) return false;
    call(SYS_kill, id, SIGKILL, 0, 0);
    return true;
}

/// Returns how many it has killed. They stay in the kernel's list until they are reaped, so none is counted twice.
ALONE long kill_children(const struct bulkhead_keeper *keeper, bool has_any) {
    char list[4096];
    long killed = 0, id = 0;
    for (long count, offset = 0; (count = call(SYS_pread64, keeper->children, (long)list, sizeof list, offset)) > 0; offset += count) {
        for (long index = 0; index < count; index++) {
            if (list[index] == ' ') killed += kill_if_child(id);
            id = list[index] == ' ' ? 0 : id * 10 + list[index] - '0';
        }
    }
    if (killed > 0 || !has_any) return killed;
    // Some kernels are built without that list.
    for (id = 2; id <= LARGEST_PROCESS_ID; id++) killed += kill_if_child(id);
    return killed;
}

ALONE void wait_for(struct bulkhead_keeper *keeper, int program) {
    keeper->has_started = true;
    atomic_store(&keeper->is_starting, 0);
    call(SYS_futex, (long)&keeper->is_starting, FUTEX_WAKE, 1, 0);
    struct pollfd watched[] = {{keeper->lifeline, POLLIN, 0}, {keeper->signals, POLLIN, 0}};
    while (true) {
        // Orphans that keep coming must not keep it from the lifeline.
        struct timespec no_time;
        no_time.tv_sec = no_time.tv_nsec = 0;
        bool may_have_more = reap_child(keeper, program, WNOHANG) > 0;
        if (keeper->ending.si_pid || watched[0].revents) break;
        struct signalfd_siginfo signal;
        call(SYS_ppoll, (long)watched, 2, may_have_more ? (long)&no_time : 0, 0);
        call(SYS_read, keeper->signals, (long)&signal, sizeof signal, 0);
    }
    if (!keeper->ending.si_pid) call(SYS_kill, program, SIGKILL, 0, 0);
    while (!keeper->adopts && !keeper->ending.si_pid && reap_child(keeper, program, 0) >= 0) {}
    // Each child that ends leaves its own children to the keeper.
    for (int state; keeper->adopts && (state = reap_child(keeper, program, WNOHANG)) >= 0;) {
        for (long killed = kill_children(keeper, state == 0); killed > 0; killed--) reap_child(keeper, program, 0);
    }
    if (!keeper->ending.si_pid) {
        keeper->ending.si_code = CLD_KILLED;
        keeper->ending.si_status = SIGKILL;
        keeper->ending.si_pid = program;
    }
    // Closing it is not enough while a child that the launcher has forked has a copy.
    call(SYS_shutdown, keeper->lifeline, SHUT_WR, 0, 0);
    call(SYS_exit, 0, 0, 0, 0);
}

// Otherwise a host that later gave up privileges of its own could have them back by writing to this process's stack.
// Such a host could still use it to send signals.
static long only_wait(void) {
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
    static const struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(SYS_waitid), ALLOW(SYS_ppoll), ALLOW(SYS_read), ALLOW(SYS_pread64),
        ALLOW(SYS_kill),   ALLOW(SYS_futex), ALLOW(SYS_exit), ALLOW(SYS_shutdown),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog program = {sizeof steps / sizeof *steps, (struct sock_filter *)steps};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
}

static int start_program(struct bulkhead_keeper *keeper) {
    struct launch *launch = keeper->launch;
    if (keeper->namespaces) return keeper->start_in_namespaces(keeper->namespaces);
    if (keeper->adopts) check("prctl(PR_SET_CHILD_SUBREAPER)", prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0));
    return (int)check("clone", raw_clone(bulkhead_become_program, launch->stack, CLONE_VM | CLONE_VFORK | SIGCHLD, launch));
}

static int keep(void *context) {
    struct bulkhead_keeper *keeper = context;
    // It has the launcher's handlers, and glibc has left two signals of its own unblocked.
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, NULL, sizeof(uint64_t));
    prctl(PR_SET_NAME, "bulkhead-keeper", 0, 0, 0);
    syscall(SYS_setsid);
    // If the launcher ignores SIGCHLD, no child's status would be kept.
    syscall(SYS_rt_sigaction, SIGCHLD, (const uint64_t[4]){0}, NULL, sizeof(uint64_t));
    int program = start_program(keeper);
    if (keeper->launch->result.failed_call) return (int)syscall(SYS_wait4, program, NULL, 0, NULL);

    const struct bulkhead_spawn_request *request = keeper->launch->request;
    bulkhead_close_all_but((const int[]){keeper->lifeline, request->held}, 2);
    const uint64_t child_signal = 1 << (SIGCHLD - 1);
    keeper->signals = (int)check("signalfd", syscall(SYS_signalfd4, -1, &child_signal, sizeof child_signal, SFD_NONBLOCK));
    keeper->children = keeper->adopts ? raw_open(AT_FDCWD, "/proc/thread-self/children", O_RDONLY) : -1;
    // A helper's sandbox forbids that call, and an unconfined helper must start on a machine that has no seccomp.
    long filtered = request->is_helpers_program || keeper->launch->is_seccomp_fatal ? 0 : only_wait();
    if (request->confinement) check("seccomp", filtered);
    wait_for(keeper, program);
    return 0;
}

void bulkhead_start_kept(struct launch *launch, struct namespaces *namespaces, int (*start_in_namespaces)(struct namespaces *)) {
    const struct bulkhead_spawn_request *request = launch->request;
    struct bulkhead_spawn_result *result = &launch->result;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) return bulkhead_launch_fail(launch, "socketpair", errno);
    result->lifeline = bulkhead_off_standard(ends[0]);
    launch->far_lifeline = bulkhead_off_standard(ends[1]);
    struct bulkhead_keeper *keeper = malloc(sizeof *keeper);
    if (!keeper) return close(launch->far_lifeline), bulkhead_launch_fail(launch, "malloc", ENOMEM);
    memset(keeper, 0, offsetof(struct bulkhead_keeper, stack));
    keeper->launch = launch;
    keeper->namespaces = namespaces;
    keeper->start_in_namespaces = start_in_namespaces;
    keeper->lifeline = launch->far_lifeline;
    keeper->adopts = !namespaces && (request->confinement ? request->confinement->abilities.programs || request->as_template : request->is_helpers_program);
    keeper->is_starting = 1;
    // With no signal at its exit, a host's `wait` passes it over, and a debugger takes it for a thread.
    int flags = CLONE_VM | CLONE_CHILD_CLEARTID | (namespaces ? CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID : 0);
    int id = raw_clone(keep, keeper->stack + sizeof keeper->stack, flags, keeper, NULL, NULL, &keeper->is_starting);
    if (id < 0) {
        bulkhead_launch_fail(launch, "clone", errno);
        free(keeper);
    } else {
        // It fails, and so changes the errno that the two share, only once the keeper has finished with that.
        while (atomic_load(&keeper->is_starting)) syscall(SYS_futex, &keeper->is_starting, FUTEX_WAIT, 1, NULL, NULL, 0);
        if (!keeper->has_started && !result->failed_call) bulkhead_launch_fail(launch, "clone", ECHILD);
        launch->keeper_id = keeper->id = id;
        result->keeper = keeper;
    }
    close(launch->far_lifeline);
}

BULKHEAD_END_UNSANITIZED

void bulkhead_keeper_set_cause(struct bulkhead_keeper *keeper, struct cause *cause) { keeper->cause = cause; }

// Unlike a signal, this works for a launcher that has since given up its privileges.
void bulkhead_end(int lifeline) { shutdown(lifeline, SHUT_WR); }

bool bulkhead_has_ended(int lifeline) { return recv(lifeline, &(char){0}, 1, MSG_DONTWAIT | MSG_PEEK) >= 0; }

bool bulkhead_reap(const struct bulkhead_spawn_result *process, struct bulkhead_usage *usage, bool *signalled, int *value) {
    if (process->fork) return bulkhead_reap_fork(process, usage, signalled, value);
    struct bulkhead_keeper *keeper = process->keeper;
    siginfo_t info = {0};
    struct rusage used = {0};
    while (syscall(SYS_waitid, P_PID, keeper->id, &info, WEXITED | __WALL, &used) < 0 && errno == EINTR) {}
    if (keeper->ending.si_pid) {
        info = keeper->ending;
        used = keeper->usage;
    }
    int64_t seconds = used.ru_utime.tv_sec + used.ru_stime.tv_sec;
    *usage = (struct bulkhead_usage){seconds * 1000000 + used.ru_utime.tv_usec + used.ru_stime.tv_usec, used.ru_maxrss * 1024, false, ""};
    *signalled = info.si_code != CLD_EXITED;
    *value = info.si_status;
    if (keeper->cause && *signalled && *value == SIGKILL) bulkhead_cause_explain(keeper->cause, usage->cause);
    bulkhead_cause_release(keeper->cause);
    free(keeper);
    return info.si_pid != 0;
}
