// The system calls that a confined helper may make. Any other fails, and none kills.
#define _GNU_SOURCE
#include "filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "crash_report.h"
#include "libseccomp.h"
#include "spawn_confined.h"
#include "system_calls.h"

enum applies { ALWAYS, ENHANCED, STANDARD, NETWORK, ENHANCED_NETWORK, STANDARD_NETWORK, LOCAL, WRITING, TRUNCATING, SANITIZED, ALONE, STANDARD_ALONE, TEMPLATE, ENHANCED_TEMPLATE };

/// Compares an argument with a value. Only equality heeds the mask. The kernel reads only the lower half of an `int` argument.
struct condition {
    unsigned argument;
    uint32_t mask, value;
    enum scmp_compare test;
};

/// Takes an action on the calls when all of the conditions hold. Names that an architecture lacks are skipped.
struct rule {
    enum applies applies;
    uint32_t action;
    const char *names;
    struct condition conditions[4];
};

#define BITS(argument, mask, value) {argument, mask, value, SCMP_CMP_MASKED_EQ}
#define IS(argument, value) BITS(argument, 0xFFFFFFFF, value)
#define COMPARE(argument, test, value) {argument, 0xFFFFFFFF, value, SCMP_CMP_##test}
#define IS_NOT(argument, value) COMPARE(argument, NE, value)
#define ANY BITS(0, 0, 0)
#define WHEN(applies, names, ...) {applies, SCMP_ACT_ALLOW, names, {__VA_ARGS__}}
#define ALLOW(applies, names) WHEN(applies, names, ANY)
/// Each launch decides these: see child_filter.c.
#define DECIDE(applies, matter, names, ...) {applies, SCMP_ACT_TRACE(bulkhead_matter_##matter), names, {__VA_ARGS__}}
#define FCNTL(command) WHEN(ALWAYS, "fcntl", IS(1, command))
#define IOCTL(request) WHEN(ALWAYS, "ioctl", IS(1, request))
#define PRCTL(option) WHEN(ALWAYS, "prctl", IS(0, option))
#define ORDINARY(mode) BITS(mode, S_ISUID | S_ISGID, 0)
#define OPEN_TO_WRITE(name, flags, access)                                                                          \
    DECIDE(WRITING, creating, name, BITS(flags, O_ACCMODE | O_CREAT, access | O_CREAT), ORDINARY(flags + 1)),       \
        DECIDE(WRITING, writing, name, BITS(flags, O_ACCMODE | O_CREAT | O_TMPFILE, access | O_TMPFILE), ORDINARY(flags + 1)), \
        DECIDE(WRITING, writing, name, BITS(flags, O_ACCMODE | O_CREAT | NAMELESS, access))
#define OPEN(name, flags)                                                                                          \
    DECIDE(ENHANCED, reading, name, BITS(flags, O_ACCMODE | O_CREAT | O_TRUNC, 0)),                                \
        DECIDE(STANDARD, reading, name, BITS(flags, O_ACCMODE | O_CREAT | O_TRUNC | O_DIRECTORY, 0)),              \
        WHEN(STANDARD, name, BITS(flags, O_ACCMODE | O_CREAT | O_TRUNC | O_DIRECTORY, O_DIRECTORY)),               \
        DECIDE(WRITING, creating, name, BITS(flags, O_ACCMODE | O_CREAT | O_TRUNC, O_CREAT), ORDINARY(flags + 1)), \
        OPEN_TO_WRITE(name, flags, O_WRONLY), OPEN_TO_WRITE(name, flags, O_RDWR)
#define ACCESS(names, mode)                                                        \
    WHEN(ALWAYS, names, BITS(mode, W_OK, 0)), WHEN(ENHANCED, names, BITS(mode, W_OK, W_OK)), \
        DECIDE(STANDARD, writability, names, BITS(mode, W_OK, W_OK))
#define SOCKET_AT(applies, action, family, type, protocol) \
    {applies, action, "socket", {IS(0, family), BITS(1, 0xF, type), IS(2, protocol)}}
#define SOCKETS(applies, action, type, protocol)                                                              \
    SOCKET_AT(applies, action, AF_INET, type, 0), SOCKET_AT(applies, action, AF_INET, type, protocol), \
        SOCKET_AT(applies, action, AF_INET6, type, 0), SOCKET_AT(applies, action, AF_INET6, type, protocol)
#define INTERFACE(request) DECIDE(STANDARD, interfaces, "ioctl", IS(1, request))

enum {
    NEW_NAMESPACES = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |
                     CLONE_NEWNET,
    NAME_MAPPING = 0x53564D41,  // PR_SET_VMA
    NAMELESS = O_TMPFILE & ~O_DIRECTORY,
};

static const struct rule rules[] = {
    // Memory, apart from making it executable.
    ALLOW(ALWAYS, "brk munmap mremap madvise mincore msync mlock munlock membarrier get_mempolicy"),
    // Threads and waiting.
    ALLOW(ALWAYS, "futex futex_waitv set_tid_address rseq arch_prctl sched_yield sched_getaffinity "
                  "sched_getparam sched_getscheduler sched_get_priority_max sched_get_priority_min getpriority getcpu "
                  "exit exit_group restart_syscall pause nanosleep clock_nanosleep poll ppoll select pselect6 "
                  "epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2"),
    // Clocks, timers and its own signal handling.
    ALLOW(ALWAYS, "clock_gettime clock_getres gettimeofday time times alarm getitimer setitimer timer_create "
                  "timer_settime timer_gettime timer_getoverrun timer_delete timerfd_create timerfd_settime "
                  "timerfd_gettime rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend "
                  "rt_sigtimedwait sigaltstack signalfd signalfd4"),
    // Facts about itself and the machine.
    ALLOW(ALWAYS, "getpid gettid getppid getpgrp getuid geteuid getgid getegid getresuid getresgid getgroups getrusage "
                  "getrlimit getcwd umask uname sysinfo getrandom"),
    // Descriptors that it already has.
    ALLOW(ALWAYS, "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close close_range "
                  "dup dup2 dup3 pipe pipe2 fstat fstatfs getdents getdents64 ftruncate fallocate fsync fdatasync "
                  "fadvise64 flock sendfile splice copy_file_range fchdir sendto sendmsg recvfrom recvmsg shutdown "
                  "getsockopt getpeername"),
    // For SharedBuffer. Huge pages would come out of a pool that others rely on.
    WHEN(ALWAYS, "memfd_create", BITS(1, MFD_HUGETLB, 0)),
    // Paths. Landlock and the mounts decide these.
    ALLOW(ALWAYS, "stat lstat newfstatat statx statfs readlink readlinkat chdir"),
    ACCESS("access", 1),
    ACCESS("faccessat faccessat2", 2),
    ALLOW(WRITING, "rmdir unlink unlinkat link linkat symlink symlinkat"),
    DECIDE(WRITING, making, "mkdir mkdirat rename renameat renameat2", ANY),
    // Whoever ran a set-user-ID file would become the helper's user, with no sandbox.
    DECIDE(WRITING, creating, "creat", ORDINARY(1)),
    DECIDE(WRITING, making, "mknod", ORDINARY(1)), DECIDE(WRITING, making, "mknodat", ORDINARY(2)),
    ALLOW(TRUNCATING, "truncate"),
    // Landlock doesn't cover a file's mode, owner or times.
    DECIDE(WRITING, metadata, "chmod fchmod fchmodat chown fchown lchown fchownat utimensat", ANY),
    // Nor its extended attributes. Programs that copy files take this answer in their stride.
    {ALWAYS, SCMP_ACT_ERRNO(ENOTSUP), "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr "
                                      "fsetxattr removexattr lremovexattr fremovexattr", {ANY}},
    // Before version 3, Landlock lets O_TRUNC empty a file that is opened only for reading.
    // A program's folders don't go to the gate: a shell takes an interrupted listing for an empty one.
    OPEN("open", 1),
    OPEN("openat", 2),
    // A stream pair reaches only itself, whereas a datagram socket can send to any name.
    WHEN(ALWAYS, "socketpair", IS(0, AF_UNIX), BITS(1, 0xF, SOCK_STREAM)),
    WHEN(STANDARD, "socketpair", IS(0, AF_UNIX), BITS(1, 0xF, SOCK_SEQPACKET)),
    // No protocol has such a number, so only the gate can make anything of it.
    DECIDE(ALWAYS, granted_sockets, "socket", IS(0, AF_UNIX), BITS(1, 0xF, SOCK_STREAM),
           BITS(2, bulkhead_granted_socket_mask, bulkhead_granted_socket)),
    // Not F_SETOWN, leases or notices, which signal or stall other processes.
    FCNTL(F_DUPFD), FCNTL(F_DUPFD_CLOEXEC), FCNTL(F_GETFD), FCNTL(F_SETFD), FCNTL(F_GETFL), FCNTL(F_SETFL),
    FCNTL(F_GETLK), FCNTL(F_SETLK), FCNTL(F_SETLKW), FCNTL(F_OFD_GETLK), FCNTL(F_OFD_SETLK), FCNTL(F_OFD_SETLKW),
    FCNTL(F_GETPIPE_SZ), FCNTL(F_ADD_SEALS), FCNTL(F_GET_SEALS),
    // Nothing that types into a terminal. The number is TCGETS2.
    IOCTL(TCGETS), IOCTL(0x802C542A), IOCTL(TIOCGWINSZ), IOCTL(FIONREAD), IOCTL(FIONBIO), IOCTL(FIONCLEX),
    IOCTL(FIOCLEX),
    // It shares blocks between two files, one open for reading and one for writing.
    IOCTL(FICLONE),
    // Reading its own state, and naming its threads and mappings.
    PRCTL(PR_GET_DUMPABLE), PRCTL(PR_GET_SECCOMP), PRCTL(PR_CAPBSET_READ), PRCTL(PR_GET_NO_NEW_PRIVS),
    PRCTL(PR_GET_NAME), PRCTL(PR_SET_NAME), PRCTL(NAME_MAPPING),
    // These take a process ID, and 0 means the caller. On arm64, glibc's `getpgrp` is `getpgid`.
    WHEN(ALWAYS, "sched_setaffinity getpgid", IS(0, 0)),
    WHEN(ALWAYS, "prlimit64", IS(0, 0), IS_NOT(1, RLIMIT_CORE)), WHEN(ALWAYS, "setrlimit", IS_NOT(0, RLIMIT_CORE)),
    // A program that lowered this limit from 1 to 0 would let a collector have its dumps. Some stop if they are refused.
    WHEN(ALWAYS, "prlimit64", IS(0, 0), IS(1, RLIMIT_CORE), IS(2, 0)),
    {ALWAYS, SCMP_ACT_ERRNO(0), "prlimit64", {IS(0, 0), IS(1, RLIMIT_CORE), IS_NOT(2, 0), IS(3, 0)}},
    {ALWAYS, SCMP_ACT_ERRNO(0), "setrlimit", {IS(0, RLIMIT_CORE)}},
    WHEN(ALWAYS, "prctl", IS(0, PR_SET_DUMPABLE), IS(1, 0), IS(2, bulkhead_dying)),
    // `abort` and `raise` need these.
    WHEN(ALONE, "kill tgkill", IS(0, bulkhead_placeholder_pid)),
    DECIDE(ALWAYS, threads, "clone", BITS(0, NEW_NAMESPACES | CLONE_THREAD, CLONE_THREAD)),

    // Executable memory is only ever a private, read-only mapping of a file.
    WHEN(ENHANCED, "mmap mprotect", BITS(2, PROT_EXEC, 0)),
    WHEN(ENHANCED, "mmap", BITS(2, PROT_WRITE, 0), BITS(3, MAP_ANONYMOUS | MAP_SHARED, 0)),
    // Lets it give that up too, once its libraries are loaded: see bulkhead_forbid_new_code.
    WHEN(ENHANCED, "seccomp", IS(0, SECCOMP_SET_MODE_FILTER), IS(1, SECCOMP_FILTER_FLAG_TSYNC)),
    // Landlock has to let the helper and the loader be executed, so a key limits that to the launch itself.
    WHEN(ENHANCED, "execve", IS(3, bulkhead_placeholder_key0), IS(4, bulkhead_placeholder_key1),
         IS(5, bulkhead_placeholder_key2)),

    // Its keeper ends its programs, whatever their groups and sessions.
    ALLOW(STANDARD, "fork vfork execve execveat wait4 waitid getpgid getsid setsid mmap mprotect"),
    // The gate has to hear that there is a new process to watch. glibc makes this call in each, and can do without it,
    // whereas a signal that interrupted a `fork` or an `execve` on its way to the gate would fail that.
    DECIDE(STANDARD, starting, "set_robust_list", ANY), ALLOW(ENHANCED, "set_robust_list"),
    WHEN(STANDARD, "clone", BITS(0, NEW_NAMESPACES | CLONE_THREAD, 0)),
    DECIDE(STANDARD, groups, "setpgid", ANY),
    // A program's keeper needs the first. The second signals only the caller.
    DECIDE(STANDARD, starting, "prctl", IS(0, PR_SET_CHILD_SUBREAPER)), WHEN(STANDARD, "prctl", IS(0, PR_SET_PDEATHSIG)),
    // Hints about descriptors that it has.
    ALLOW(STANDARD, "readahead sync_file_range"),
    // Shells and posix_spawn set their IDs to what they already are, and Chromium drops capabilities that it doesn't have.
    // With none, nothing else succeeds.
    ALLOW(STANDARD, "setuid setgid setreuid setregid setresuid setresgid capget capset"),
    // A PID namespace, Landlock from version 6, or else the gate keeps these among its own processes.
    DECIDE(STANDARD_ALONE, signals, "kill tgkill", IS_NOT(0, bulkhead_placeholder_pid)),
    DECIDE(STANDARD, signals, "tkill rt_sigqueueinfo rt_tgsigqueueinfo", ANY),
    // A sanitizer whose memory doesn't fit a random layout starts again with a fixed one.
    ALLOW(SANITIZED, "personality"),

    // A template makes forks and ends them, and each fork narrows its own sandbox: see bulkhead_forbid_forking.
    // No rule names a template's own ID, since its forks inherit this filter.
    DECIDE(TEMPLATE, signals, "kill tgkill", ANY),
    ALLOW(TEMPLATE, "landlock_create_ruleset landlock_add_rule landlock_restrict_self"),
    WHEN(TEMPLATE, "seccomp", IS(0, SECCOMP_SET_MODE_FILTER), IS(1, SECCOMP_FILTER_FLAG_TSYNC)),
    WHEN(ENHANCED_TEMPLATE, "clone", IS(0, CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD)),
    ALLOW(ENHANCED_TEMPLATE, "waitid"),

    // TCP and UDP alone. Its only Unix sockets are connected already, and so can reach no other.
    SOCKETS(NETWORK, SCMP_ACT_ALLOW, SOCK_STREAM, IPPROTO_TCP), SOCKETS(NETWORK, SCMP_ACT_ALLOW, SOCK_DGRAM, IPPROTO_UDP),
    ALLOW(NETWORK, "connect listen accept accept4 setsockopt sendmmsg recvmmsg"),
    ALLOW(ENHANCED_NETWORK, "bind"), WHEN(STANDARD_NETWORK, "bind", IS_NOT(2, sizeof(struct sockaddr_nl))),

    // Sockets among its own processes. These kinds of Unix socket reach nothing but by `connect`.
    SOCKET_AT(LOCAL, SCMP_ACT_TRACE(bulkhead_matter_unix_sockets), AF_UNIX, SOCK_STREAM, 0),
    SOCKET_AT(LOCAL, SCMP_ACT_TRACE(bulkhead_matter_unix_sockets), AF_UNIX, SOCK_SEQPACKET, 0),
    SOCKETS(LOCAL, SCMP_ACT_TRACE(bulkhead_matter_loopback), SOCK_STREAM, IPPROTO_TCP),
    SOCKETS(LOCAL, SCMP_ACT_TRACE(bulkhead_matter_datagrams), SOCK_DGRAM, IPPROTO_UDP),
    DECIDE(LOCAL, binding, "bind", IS_NOT(2, sizeof(struct sockaddr_nl))), DECIDE(LOCAL, listening, "listen", ANY),
    DECIDE(LOCAL, connecting, "connect", ANY),
    ALLOW(LOCAL, "accept accept4 setsockopt sendmmsg recvmmsg"),

    // Listing network interfaces, which the gate answers in the kernel's place: see interfaces.c.
    DECIDE(STANDARD, interfaces, "socket", IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)),
    DECIDE(STANDARD, netlink_binding, "bind", COMPARE(2, EQ, sizeof(struct sockaddr_nl))),
    DECIDE(STANDARD, socket_names, "getsockname", ANY), ALLOW(ENHANCED, "getsockname"),
    INTERFACE(SIOCGIFCONF), INTERFACE(SIOCGIFNAME), INTERFACE(SIOCGIFINDEX), INTERFACE(SIOCGIFFLAGS), INTERFACE(SIOCGIFMTU),
    INTERFACE(SIOCGIFADDR), INTERFACE(SIOCGIFNETMASK), INTERFACE(SIOCGIFBRDADDR), INTERFACE(SIOCGIFHWADDR),
};

// Answers ENOSYS, not EPERM, for calls that are newer than the rules and for clone3 and openat2, whose flags seccomp
// can't see. glibc then falls back on the older call; after EPERM it would fail to start a thread. These numbers are
// the same on every architecture.
enum { CLONE3 = 435, OPENAT2 = 437, NEWEST_KNOWN = 449 };
static const struct sock_filter preamble[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CLONE3, 2, 0),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OPENAT2, 1, 0),
    BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, NEWEST_KNOWN, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SCMP_ACT_ERRNO(ENOSYS)),
};

// These return 0 or a negative errno, as libseccomp does.

static int add_rule(const struct libseccomp *seccomp, void *context, const struct rule *rule) {
    struct scmp_arg_cmp comparisons[4];
    unsigned count = 0;
    for (; count < 4 && rule->conditions[count].mask; count++) {
        const struct condition *c = &rule->conditions[count];
        comparisons[count] = c->test == SCMP_CMP_MASKED_EQ ? (struct scmp_arg_cmp){c->argument, c->test, c->mask, c->value}
                                                           : (struct scmp_arg_cmp){c->argument, c->test, c->value, 0};
    }
    for (const char *rest = rule->names; *rest; rest += *rest == ' ') {
        char name[32] = {0};
        size_t length = strcspn(rest, " ");
        if (length >= sizeof name) return -ENAMETOOLONG;
        memcpy(name, rest, length);
        rest += length;
        int number = seccomp->syscall_resolve_name(name);
        int result = number < 0 ? 0 : seccomp->rule_add_array(context, rule->action, number, count, comparisons);
        if (result < 0) return result;
    }
    return 0;
}

static int add_rules(const struct libseccomp *seccomp, void *context, struct bulkhead_filter_kind kind) {
    const bool applies[] = {
        [ALWAYS] = true,
        [ENHANCED] = kind.enhanced,
        [STANDARD] = !kind.enhanced,
        [NETWORK] = kind.network,
        [ENHANCED_NETWORK] = kind.enhanced && kind.network,
        [STANDARD_NETWORK] = !kind.enhanced && kind.network,
        [LOCAL] = !kind.enhanced && !kind.network,
        [WRITING] = !kind.bans_writing,
        [TRUNCATING] = kind.allows_truncating,
        [SANITIZED] = kind.sanitized,
        [ALONE] = !kind.forks,
        [STANDARD_ALONE] = !kind.enhanced && !kind.forks,
        [TEMPLATE] = kind.forks,
        [ENHANCED_TEMPLATE] = kind.enhanced && kind.forks,
    };
    // A binary tree, which only affects speed.
    seccomp->attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    int result = seccomp->attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
    for (size_t index = 0; result == 0 && index < sizeof rules / sizeof *rules; index++) {
        if (applies[rules[index].applies]) result = add_rule(seccomp, context, &rules[index]);
    }
    return result;
}

static int export(const struct libseccomp *seccomp, void *context, int file, struct bulkhead_filter *filter) {
    if (write(file, preamble, sizeof preamble) < 0) return -errno;
    int result = seccomp->export_bpf(context, file);
    if (result < 0) return result;
    off_t bytes = lseek(file, 0, SEEK_END);
    void *program = bytes > 0 ? malloc((size_t)bytes) : NULL;
    if (!program || pread(file, program, (size_t)bytes, 0) != bytes) {
        free(program);
        return -ENOMEM;
    }
    *filter = (struct bulkhead_filter){.program = program, .bytes = (size_t)bytes};
    return 0;
}

static struct bulkhead_filter compile(struct bulkhead_filter_kind kind) {
    struct libseccomp functions, *seccomp = &functions;
    if (!bulkhead_load_libseccomp(seccomp)) return (struct bulkhead_filter){.error = ELIBACC};
    int file = bulkhead_off_standard(memfd_create("bulkhead-filter", MFD_CLOEXEC));
    if (file < 0) return (struct bulkhead_filter){.error = errno};
    struct bulkhead_filter filter = {0};
    void *context = seccomp->init(SCMP_ACT_ERRNO(EPERM));
    int result = context ? add_rules(seccomp, context, kind) : -ENOMEM;
    filter.error = -(result < 0 ? result : export(seccomp, context, file, &filter));
    if (context) seccomp->release(context);
    close(file);
    return filter;
}

struct bulkhead_filter bulkhead_filter_for(struct bulkhead_filter_kind kind) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct bulkhead_filter compiled[2][2][2][2][2][2];
    struct bulkhead_filter *known = &compiled[kind.enhanced][kind.network][kind.sanitized][kind.forks][kind.allows_truncating][kind.bans_writing];
    pthread_mutex_lock(&lock);
    if (!known->program) *known = compile(kind);
    struct bulkhead_filter filter = *known;
    pthread_mutex_unlock(&lock);
    return filter;
}
