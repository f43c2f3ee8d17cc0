// Runs a command as if the kernel, or a container's profile, offered less.
//
//     BulkheadLesserKernel [no-landlock] [no-namespaces] [no-mounts] [no-borrowing] [listener] [no-listeners]
//         [landlock=VERSION] -- COMMAND...
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WAIT_KILLABLE_ONCE_RECEIVED = 1 << 5 };

/// Takes `action` at a call whose argument has any of these bits or, if there are none, at every such call.
static int intercept(int call, int argument, unsigned bits, unsigned action) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + 8 * argument),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, bits != 0),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    int flags = action == SECCOMP_RET_USER_NOTIF ? SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE_ONCE_RECEIVED : 0;
    long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){6, steps});
    if (result < 0) perror("seccomp"), exit(125);
    return (int)result;
}

/// A ruleset that names only an older version's rights is enforced as that version would. It answers one question,
/// and holds the asker until its listener has gone, since the launch needs one of its own.
static void claim_landlock(int version) {
    int listener = intercept(SYS_landlock_create_ruleset, 2, 1, SECCOMP_RET_USER_NOTIF);
    const pid_t asker = getpid();
    struct pollfd watched[] = {{listener, POLLIN, 0}, {(int)syscall(SYS_pidfd_open, asker, 0), POLLIN, 0}};
    if (fork() != 0) return;
    while (poll(watched, 2, -1) > 0 && !watched[1].revents) {
        struct seccomp_notif question = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &question) < 0) continue;
        tgkill(asker, (pid_t)question.pid, SIGSTOP);
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &(struct seccomp_notif_resp){.id = question.id, .val = version});
        close(listener);
        kill(asker, SIGCONT);
        break;
    }
    _exit(0);
}

int main(int count, char **words) {
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    int index = 1, version;
    for (; index < count && strcmp(words[index], "--") != 0; index++) {
        if (strcmp(words[index], "no-landlock") == 0) {
            intercept(SYS_landlock_create_ruleset, 0, 0, SECCOMP_RET_ERRNO | ENOSYS);
        } else if (strcmp(words[index], "no-namespaces") == 0) {
            intercept(SYS_clone, 0, CLONE_NEWUSER, SECCOMP_RET_ERRNO | EPERM);
        } else if (strcmp(words[index], "no-mounts") == 0) {
            // As under Ubuntu's AppArmor, which gives a namespace but no capability in it.
            intercept(SYS_fsopen, 0, 0, SECCOMP_RET_ERRNO | EACCES);
        } else if (strcmp(words[index], "no-borrowing") == 0) {
            // As under Docker's default profile.
            intercept(SYS_pidfd_getfd, 0, 0, SECCOMP_RET_ERRNO | EPERM);
        } else if (strcmp(words[index], "listener") == 0) {
            // As WSL's mirrored networking has, for other calls. It counts for as long as its descriptor is open.
            fcntl(intercept(SYS_acct, 0, 0, SECCOMP_RET_USER_NOTIF), F_SETFD, 0);
        } else if (strcmp(words[index], "no-listeners") == 0) {
            // As gVisor has it.
            intercept(SYS_seccomp, 1, SECCOMP_FILTER_FLAG_NEW_LISTENER, SECCOMP_RET_ERRNO | EINVAL);
        } else if (sscanf(words[index], "landlock=%d", &version) == 1) {
            claim_landlock(version);
        } else {
            return fprintf(stderr, "unknown word %s\n", words[index]), 125;
        }
    }
    if (index + 1 < count) execvp(words[index + 1], words + index + 1);
    perror("exec");
    return 127;
}
