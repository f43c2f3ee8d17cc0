// A keeper is the parent of a program, adopts all of that program's orphans, and ends them when the program ends or its
// lifeline closes. So the program may start others, in any group or session, and none outlives it.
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
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch.h"
#include "surroundings.h"
#include "system_calls.h"

BULKHEAD_BEGIN_UNSANITIZED

#define check(call, value) bulkhead_launch_check(keeper->launch, call, value)

enum { LARGEST_PROCESS_ID = 1 << 22 };

struct bulkhead_keeper {
    /// These two last only until `is_starting` is cleared, by the keeper or, if it ends, by the kernel.
    struct launch *launch;
    struct namespaces *namespaces;
    atomic_int is_starting;
    bool has_started;
    /// Whether it is the first process of a PID namespace, which the kernel empties when it ends.
    bool is_first;
    /// Its descriptors: for the lifeline, for SIGCHLD, and for the list of its children, which may be -1.
    int lifeline, signals, children;
    /// How the program ended. `si_pid` is 0 if the keeper didn't live to see it.
    siginfo_t ending;
    struct rusage usage;
    _Alignas(16) char stack[64 << 10];
};

// Once the keeper has woken it, the launching thread runs again and may end. Its thread-local storage is also the
// keeper's, so nothing from then on may use that: no stack protector, and no call that sets errno.
#define ALONE __attribute__((no_stack_protector, noinline)) static

/// A system call that returns a negative error number.
ALONE long call_with_five(long number, long first, long second, long third, long fourth, long fifth) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = fourth, r8 __asm__("r8") = fifth;
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8) : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third, x3 __asm__("x3") = fourth, x4 __asm__("x4") = fifth;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
    return x0;
#else
#error "Bulkhead runs on x86-64 and arm64."
#endif
}

#define call(...) call_with_five(__VA_ARGS__, 0)

/// Returns 1 if it has reaped a child, 0 if none has ended, and -1 if there are none.
ALONE int reap_child(struct bulkhead_keeper *keeper, int program, int options) {
    siginfo_t ending;
    // Until the program has ended, any child may turn out to be it.
    struct rusage *usage = keeper->ending.si_pid ? NULL : &keeper->usage;
    if (call_with_five(SYS_waitid, P_ALL, 0, (long)&ending, WEXITED | __WALL | options, (long)usage) < 0) return -1;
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

ALONE void kill_children(const struct bulkhead_keeper *keeper, bool has_any) {
    char list[4096];
    long count = call(SYS_pread64, keeper->children, (long)list, sizeof list, 0), id = 0;
    bool has_found_any = false;
    for (long index = 0; index < count; index++) {
        if (list[index] == ' ') has_found_any |= kill_if_child(id);
        id = list[index] == ' ' ? 0 : id * 10 + list[index] - '0';
    }
    // Some kernels are built without that list.
    for (id = 2; has_any && !has_found_any && id <= LARGEST_PROCESS_ID; id++) kill_if_child(id);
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
    if (keeper->is_first && !keeper->ending.si_pid) call(SYS_kill, program, SIGKILL, 0, 0);
    while (keeper->is_first && !keeper->ending.si_pid && reap_child(keeper, program, 0) >= 0) {}
    // Each child that ends leaves its own children to the keeper.
    for (int state; !keeper->is_first && (state = reap_child(keeper, program, WNOHANG)) >= 0;) {
        kill_children(keeper, state == 0);
        if (state == 0) reap_child(keeper, program, 0);
    }
    if (!keeper->ending.si_pid) {
        keeper->ending.si_code = CLD_KILLED;
        keeper->ending.si_status = SIGKILL;
        keeper->ending.si_pid = program;
    }
    call(SYS_exit, 0, 0, 0, 0);
}

// Otherwise a host that later gave up privileges of its own could have them back by writing to this process's stack.
// Such a host could still use it to send signals.
static long only_wait(void) {
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
    static const struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(SYS_waitid), ALLOW(SYS_ppoll), ALLOW(SYS_read), ALLOW(SYS_pread64),
        ALLOW(SYS_kill),   ALLOW(SYS_futex), ALLOW(SYS_exit),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog program = {sizeof steps / sizeof *steps, (struct sock_filter *)steps};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
}

static void close_all_but(int kept) {
    if (syscall(SYS_close_range, kept + 1, ~0U, 0) == 0 && (kept == 0 || syscall(SYS_close_range, 0, kept - 1, 0) == 0)) return;
    struct rlimit open_files = {0};
    getrlimit(RLIMIT_NOFILE, &open_files);
    for (int stray = 0; (rlim_t)stray < open_files.rlim_cur; stray++) {
        if (stray != kept) raw_close(stray);
    }
}

static int start_program(struct bulkhead_keeper *keeper) {
    struct launch *launch = keeper->launch;
    if (keeper->namespaces) return bulkhead_start_in_namespaces(keeper->namespaces);
    check("prctl(PR_SET_CHILD_SUBREAPER)", prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0));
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

    close_all_but(keeper->lifeline = keeper->launch->request->lifeline[0]);
    const uint64_t child_signal = 1 << (SIGCHLD - 1);
    keeper->signals = (int)check("signalfd", syscall(SYS_signalfd4, -1, &child_signal, sizeof child_signal, SFD_NONBLOCK));
    keeper->children = keeper->is_first ? -1 : raw_open(AT_FDCWD, "/proc/thread-self/children", O_RDONLY);
    if (keeper->launch->request->confinement) check("seccomp", only_wait());
    wait_for(keeper, program);
    return 0;
}

void bulkhead_start_kept(struct launch *launch, struct namespaces *namespaces) {
    struct bulkhead_spawn_result *result = &launch->result;
    struct bulkhead_keeper *keeper = result->keeper = malloc(sizeof *keeper);
    if (!keeper) return bulkhead_launch_fail(launch, "malloc", ENOMEM);
    memset(keeper, 0, offsetof(struct bulkhead_keeper, stack));
    keeper->launch = launch;
    keeper->namespaces = namespaces;
    keeper->is_first = namespaces;
    keeper->is_starting = 1;
    // With no signal at its exit, a host's `wait` passes it over, and a debugger takes it for a thread.
    int flags = CLONE_VM | CLONE_PIDFD | CLONE_CHILD_CLEARTID | (namespaces ? CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID : 0);
    launch->keeper_id = raw_clone(keep, keeper->stack + sizeof keeper->stack, flags, keeper, &result->pidfd, NULL, &keeper->is_starting);
    if (launch->keeper_id < 0) {
        result->pidfd = -1;
        return bulkhead_launch_fail(launch, "clone", errno);
    }
    // It fails, and so changes the errno that the two share, only once the keeper has finished with that.
    while (atomic_load(&keeper->is_starting)) syscall(SYS_futex, &keeper->is_starting, FUTEX_WAIT, 1, NULL, NULL, 0);
    if (!keeper->has_started && !result->failed_call) bulkhead_launch_fail(launch, "clone", ECHILD);
}

BULKHEAD_END_UNSANITIZED

void bulkhead_end(int pidfd, const struct bulkhead_keeper *keeper, int lifeline) {
    // A keeper that was killed could not say what its program had used, and outside namespaces would leave the rest running.
    if (!keeper || !keeper->has_started) bulkhead_pidfd_signal(pidfd, SIGKILL);
    // Closing the pipe is not enough while a child that the launcher has forked has copies. Input has the same effect.
    while (write(lifeline, "k", 1) < 0 && errno == EINTR) {}
}

int bulkhead_reap(int pidfd, struct bulkhead_usage *usage, struct bulkhead_keeper *keeper, bool waiting, bool *signalled, int *value) {
    const idtype_t by_pidfd = 3;  // P_PIDFD, which glibc names only from 2.36
    siginfo_t info = {0};
    struct rusage used = {0};
    long result;
    while ((result = syscall(SYS_waitid, by_pidfd, pidfd, &info, WEXITED | __WALL | (waiting ? 0 : WNOHANG), &used)) < 0 &&
           errno == EINTR) {}
    if (result == 0 && info.si_pid == 0) return 0;
    if (keeper && keeper->ending.si_pid) {
        info = keeper->ending;
        used = keeper->usage;
    }
    int64_t seconds = used.ru_utime.tv_sec + used.ru_stime.tv_sec;
    *usage = (struct bulkhead_usage){seconds * 1000000 + used.ru_utime.tv_usec + used.ru_stime.tv_usec, used.ru_maxrss * 1024};
    free(keeper);
    *signalled = info.si_code != CLD_EXITED;
    *value = info.si_status;
    return info.si_pid ? 1 : -1;
}
