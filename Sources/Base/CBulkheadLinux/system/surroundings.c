#define _GNU_SOURCE
#include "surroundings.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/magic.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/wait.h>

#include "cgroups.h"
#include "unsanitized.h"

BULKHEAD_BEGIN_UNSANITIZED

/// Returns the status of a child that does nothing else, or -1. The child has a copy of this process's memory, since
/// before Linux 5.16 a fatal call kills all that share the caller's. It has no exit signal, and runs no fork handler.
static int status_of(int (*attempt)(int), int argument) {
    uint64_t previous;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, &previous, sizeof previous);
    long child = syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
    if (child == 0) {
        syscall(SYS_prctl, PR_SET_DUMPABLE, 0, 0, 0, 0);
        syscall(SYS_exit, attempt(argument));
    }
    int status = -1;
    if (child > 0) syscall(SYS_wait4, child, &status, __WALL, NULL);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &previous, NULL, sizeof previous);
    return status;
}

static const struct {
    enum bulkhead_calls group;
    long number;
} calls[] = {
    {bulkhead_calls_seccomp, SYS_seccomp},
    {bulkhead_calls_landlock, SYS_landlock_create_ruleset},
    {bulkhead_calls_landlock, SYS_landlock_add_rule},
    {bulkhead_calls_landlock, SYS_landlock_restrict_self},
    {bulkhead_calls_mounts, SYS_fsopen},
    {bulkhead_calls_mounts, SYS_fsconfig},
    {bulkhead_calls_mounts, SYS_fsmount},
    {bulkhead_calls_mounts, SYS_open_tree},
    {bulkhead_calls_mounts, SYS_move_mount},
    {bulkhead_calls_mounts, SYS_mount_setattr},
    {bulkhead_calls_mounts, SYS_chroot},
    {bulkhead_calls_loopback, SYS_unshare},
    {bulkhead_calls_loopback, SYS_socket},
    {bulkhead_calls_borrowing, SYS_pidfd_getfd},
    {bulkhead_calls_peeking, SYS_process_vm_readv},
    {bulkhead_calls_capset, SYS_capset},
};

enum { ALL_GROUPS = (2 << bulkhead_calls_capset) - 1 };

/// None of them can succeed with these arguments.
static int make_calls(int groups) {
    for (size_t index = 0; index < sizeof calls / sizeof *calls; index++) {
        if (groups & 1 << calls[index].group) syscall(calls[index].number, -1L, 0L, 0L, 0L, 0L);
    }
    return 0;
}

static bool is_killed(int status) { return status != -1 && WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS; }

bool bulkhead_are_fatal(enum bulkhead_calls asked) {
    static atomic_int known = -1;
    int fatal = atomic_load(&known);
    if (fatal >= 0) return fatal & 1 << asked;
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) != SECCOMP_MODE_FILTER) return false;
    int status = status_of(make_calls, ALL_GROUPS);
    if (status == -1) return false;
    fatal = 0;
    for (int group = 1; is_killed(status) && group < ALL_GROUPS; group <<= 1) {
        if (status_of(make_calls, group) != 0) fatal |= group;
    }
    atomic_store(&known, fatal);
    return fatal & 1 << asked;
}

static int install_gate(int unused) {
    (void)unused;
    struct sock_fprog program = {1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program) < 0 ? errno : 0;
}

int bulkhead_try_gate(void) {
    int status = status_of(install_gate, 0);
    return status == -1 ? EAGAIN : WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

const char *bulkhead_why_no_listener(int error) {
    switch (error) {
    case EBUSY: return "ThreadLimit and UnixSocket can't work under another seccomp listener, such as that of WSL's networkingMode=mirrored.";
    case EINVAL: return "ThreadLimit and UnixSocket can't work on a kernel that has no seccomp listeners, such as gVisor's.";
    default: return NULL;
    }
}

uint64_t bulkhead_network_of(int socket) {
    enum { NETWORK_COOKIE = 71 };
    uint64_t cookie;
    return syscall(SYS_getsockopt, socket, SOL_SOCKET, NETWORK_COOKIE, &cookie, &(socklen_t){sizeof cookie}) < 0 ? 0 : cookie;
}

BULKHEAD_END_UNSANITIZED

bool bulkhead_can_ask_gate(void) {
    // Only a filter can have a listener.
    static atomic_int is_taken = -1;
    if (is_taken < 0 && prctl(PR_GET_SECCOMP, 0, 0, 0, 0) == SECCOMP_MODE_FILTER) is_taken = bulkhead_why_no_listener(bulkhead_try_gate()) != NULL;
    // Under Yama, 2 lets only root read another process's memory, and 3 nobody.
    return is_taken <= 0 && bulkhead_read_number("/proc/sys/kernel/yama", "ptrace_scope", "") < (geteuid() == 0 ? 3 : 2);
}

bool bulkhead_can_borrow(void) {
    return !bulkhead_are_fatal(bulkhead_calls_borrowing) && syscall(SYS_pidfd_getfd, -1, 0, 0) < 0 && errno == EBADF;
}

// The kernel gets as far as reading the filter only if it would install one.
bool bulkhead_has_seccomp_filters(void) {
    return !bulkhead_are_fatal(bulkhead_calls_seccomp) && syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) < 0 &&
           errno == EFAULT;
}

const char *bulkhead_troubles_landlock(const char *path) {
    enum { DOCKER_DESKTOP_MAGIC = 0x6A656A63 };
    struct statfs system;
    if (statfs(path, &system) < 0) return NULL;
    return system.f_type == V9FS_MAGIC             ? "9p, as WSL's Windows drives are"
           : system.f_type == DOCKER_DESKTOP_MAGIC ? "a folder that Docker Desktop shares"
                                                   : NULL;
}
