#define _GNU_SOURCE
#include "extra_filters.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF(test, value, skip_if_so, skip_if_not) BPF_JUMP(BPF_JMP | test | BPF_K, value, skip_if_so, skip_if_not)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define INSTALL(steps, flags)                          \
    (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, \
                 &(struct sock_fprog){sizeof steps / sizeof *steps, (struct sock_filter *)steps})

int bulkhead_thread_gate_install(void) {
    static const struct sock_filter steps[] = {
        LOAD(nr),
        // seccomp can't see the flags of clone3, and glibc falls back on clone.
        IF(BPF_JEQ, SYS_clone3, 0, 1),
        RETURN(SECCOMP_RET_ERRNO | ENOSYS),
        IF(BPF_JEQ, SYS_clone, 0, 3),
        LOAD(args[0]),
        IF(BPF_JSET, CLONE_THREAD, 0, 1),
        RETURN(SECCOMP_RET_USER_NOTIF),
        RETURN(SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0) return -1;
    return INSTALL(steps, SECCOMP_FILTER_FLAG_NEW_LISTENER);
}

int bulkhead_thread_gate_answer(int gate, uint64_t limit) {
    // Receiving waits whatever the descriptor's flags say.
    struct pollfd readiness = {gate, POLLIN, 0};
    if (poll(&readiness, 1, 0) <= 0) return 0;
    if (!(readiness.revents & POLLIN)) return errno = EPIPE, -1;
    struct seccomp_notif question = {0};
    if (ioctl(gate, SECCOMP_IOCTL_NOTIF_RECV, &question) < 0) return 0;

    // The folder has a link for each thread, besides its own two.
    char path[32];
    struct stat threads;
    snprintf(path, sizeof path, "/proc/%u/task", question.pid);
    struct seccomp_notif_resp answer = {.id = question.id, .error = -EAGAIN};
    if (stat(path, &threads) == 0 && threads.st_nlink < limit + 2) {
        answer = (struct seccomp_notif_resp){.id = question.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    }
    ioctl(gate, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    return 0;
}

int bulkhead_forbid_new_code(void) {
    static const struct sock_filter steps[] = {
        LOAD(nr),
        IF(BPF_JEQ, SYS_seccomp, 3, 0),
        IF(BPF_JEQ, SYS_mmap, 0, 3),
        LOAD(args[2]),
        IF(BPF_JSET, PROT_EXEC, 0, 1),
        RETURN(SECCOMP_RET_ERRNO | EPERM),
        RETURN(SECCOMP_RET_ALLOW),
    };
    return INSTALL(steps, SECCOMP_FILTER_FLAG_TSYNC) == 0 ? 0 : -1;
}
