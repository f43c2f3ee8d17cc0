// What a new process does between clone and exec. It borrows its parent's memory meanwhile, as with vfork, so a large
// host starts it as quickly as a small one. It therefore allocates nothing, takes no lock, and reports a failure by
// writing to that memory.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launch.h"
#include "passing.h"

BULKHEAD_BEGIN_UNSANITIZED

#define check bulkhead_launch_check

enum { KERNEL_SIGSET_BYTES = 8, KERNEL_SIGNALS = 64, RANGE_CLOSE_ON_EXEC = 1 << 2, ADMISSION_SECONDS = 10 };

// Handlers would run in the parent's memory, and ignored signals survive exec.
static void reset_signals(void) {
    const uint64_t default_action[4] = {0};
    for (int signal = 1; signal <= KERNEL_SIGNALS; signal++) {
        syscall(SYS_rt_sigaction, signal, default_action, NULL, KERNEL_SIGSET_BYTES);
    }
    const uint64_t none = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, KERNEL_SIGSET_BYTES);
}

// When one end of the lifeline closes, the kernel signals the owner of the other. So the program's group is killed even
// if its keeper is killed first, or at the same time as the launcher, as happens when memory runs out.
static void arm_lifeline(struct launch *launch, pid_t group) {
    for (int end = 0; end < 2; end++) {
        int descriptor = end == 0 ? launch->result.lifeline : launch->far_lifeline;
        check(launch, "fcntl(F_SETOWN)", fcntl(descriptor, F_SETOWN, -group));
        check(launch, "fcntl(F_SETSIG)", fcntl(descriptor, F_SETSIG, SIGKILL));
        check(launch, "fcntl(F_SETFL)", fcntl(descriptor, F_SETFL, O_ASYNC));
    }
}

/// One more than the highest descriptor that it inherits.
static int inherited_count(const struct launch *launch) {
    int count = bulkhead_inherited_count;
    while (count > 0 && launch->request->descriptors[count - 1] < 0) count--;
    return count;
}

// A parent that has closed its standard streams may hold any of these where another has to go.
static int move_aside(struct launch *launch, int descriptor) {
    int count = inherited_count(launch);
    if (descriptor < 0 || descriptor >= count) return descriptor;
    return (int)check(launch, "fcntl(F_DUPFD)", fcntl(descriptor, F_DUPFD_CLOEXEC, count));
}

static void arrange_descriptors(struct launch *launch) {
    int sources[bulkhead_inherited_count], count = inherited_count(launch);
    for (int target = 0; target < count; target++) {
        sources[target] = move_aside(launch, launch->request->descriptors[target]);
    }
    for (int target = 0; target < count; target++) {
        if (sources[target] < 0) {
            fcntl(target, F_SETFD, FD_CLOEXEC);
        } else {
            check(launch, "dup3", syscall(SYS_dup3, sources[target], target, 0));
        }
    }
    if (syscall(SYS_close_range, count, ~0U, RANGE_CLOSE_ON_EXEC) == 0) return;
    struct rlimit open_files;
    check(launch, "getrlimit", getrlimit(RLIMIT_NOFILE, &open_files));
    for (rlim_t stray = (rlim_t)count; stray < open_files.rlim_cur; stray++) {
        fcntl((int)stray, F_SETFD, FD_CLOEXEC);
    }
}

static void lower_limit(struct launch *launch, int resource, rlim_t soft, rlim_t hard) {
    check(launch, "setrlimit", bulkhead_lower_limit(resource, soft, hard));
}

static void limit_resources(struct launch *launch) {
    const struct bulkhead_resource_limits *to = &launch->request->limits;
    if (to->memory_bytes) lower_limit(launch, RLIMIT_DATA, to->memory_bytes, to->memory_bytes);
    // The soft limit sends SIGXCPU, which says why. The hard one kills a helper that ignores that.
    if (to->processor_seconds && !launch->request->as_template) lower_limit(launch, RLIMIT_CPU, to->processor_seconds, to->processor_seconds + 1);
    if (to->file_bytes) lower_limit(launch, RLIMIT_FSIZE, to->file_bytes, to->file_bytes);
    // Elsewhere it would count all of the user's. In a user namespace, the only other is the keeper.
    if (to->processes && launch->result.layers & bulkhead_layer_namespaces) {
        rlim_t tasks = to->processes * (launch->request->most_forks + 1) + 1;
        lower_limit(launch, RLIMIT_NPROC, tasks, tasks);
    }
}

static void limit_core_dumps(struct launch *launch, bool are_allowed) {
    struct rlimit limit;
    check(launch, "getrlimit", getrlimit(RLIMIT_CORE, &limit));
    // The kernel ignores a limit of 0 when it pipes dumps to a collector, and takes 1 to mean none.
    limit.rlim_cur = limit.rlim_max = are_allowed || limit.rlim_max == 0 ? limit.rlim_max : 1;
    check(launch, "setrlimit", setrlimit(RLIMIT_CORE, &limit));
}

// With no_new_privs, exec grants nothing that the process lacks now, even to root.
static void drop_privileges(struct launch *launch) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    // A hardened unit has none to drop, and forbids the call.
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, &header, held) == 0 && memcmp(held, none, sizeof none) == 0) return;
    check(launch, "capset", launch->is_capset_fatal ? (errno = EPERM, -1) : syscall(SYS_capset, &header, none));
}

// Before the exec, so that the program can neither allocate nor fork outside the control group.
static void await_admission(struct launch *launch) {
    struct pollfd socket = {launch->request->admission, POLLIN, 0};
    char answer = 0;
    if (bulkhead_send(socket.fd, &launch->result.pid, sizeof(int), NULL, 0) < 0) return;
    if (syscall(SYS_ppoll, &socket, 1, &(struct timespec){ADMISSION_SECONDS, 0}, NULL, 0) <= 0) return;
    if (syscall(SYS_read, socket.fd, &answer, 1) == 1 && answer == 1) launch->result.layers |= bulkhead_layer_cgroup;
}

static void confine(struct launch *launch, int ruleset) {
    limit_core_dumps(launch, launch->request->confinement->choices.allow_core_dumps);
    launch->result.lacks_sandbox = true;
    drop_privileges(launch);
    if (ruleset >= 0) check(launch, "landlock_restrict_self", syscall(SYS_landlock_restrict_self, ruleset, 0));
    launch->result.layers |= bulkhead_layer_seccomp | (ruleset >= 0 ? bulkhead_layer_landlock : 0);
}

int bulkhead_become_program(void *context) {
    struct launch *launch = context;
    const struct bulkhead_spawn_request *request = launch->request;
    // A session of its own keeps it from the terminal and from the terminal's signals.
    pid_t pid = (pid_t)check(launch, "setsid", setsid());
    if (!launch->result.pid) launch->result.pid = pid;
    reset_signals();
    // A sandbox forbids this to a helper that starts a program, whose keeper watches the lifeline in any case.
    if (!request->is_helpers_program) arm_lifeline(launch, pid);
    // The kernel gives this to all that share the memory, except from a child that was made as with vfork.
    if (request->is_helper) bulkhead_write_file(launch->outer_proc, "self/oom_score_adj", "1000");
    if (request->admission >= 0) await_admission(launch);
    int courier = move_aside(launch, launch->courier[1]);
    int ruleset = move_aside(launch, request->confinement ? request->confinement->ruleset : -1);
    arrange_descriptors(launch);
    if (request->directory) check(launch, "chdir", chdir(request->directory));
    limit_resources(launch);
    if (request->confinement || launch->filter_steps) {
        check(launch, "prctl(PR_SET_NO_NEW_PRIVS)", prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    }
    // The soft limit also caps the descriptors that the user has in flight, and another process's backlog of those must not
    // keep this one from sending its listener.
    struct rlimit usual;
    check(launch, "getrlimit", getrlimit(RLIMIT_NOFILE, &usual));
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){usual.rlim_max, usual.rlim_max});
    if (request->confinement) confine(launch, ruleset);
    if (launch->filter_steps) bulkhead_install_filter(launch, pid, courier);
    setrlimit(RLIMIT_NOFILE, &usual);
    launch->result.lacks_sandbox = false;
    // Until the exec it has all of the launcher's descriptors, so there would have been no room for the listener.
    const uint64_t open_files = request->limits.open_files;
    if (open_files && !request->as_template) lower_limit(launch, RLIMIT_NOFILE, open_files, open_files);
    const unsigned long key[] = {launch->key[0], launch->key[1], launch->key[2]};
    long failed = syscall(SYS_execve, request->path, request->arguments, request->environment, key[0], key[1], key[2]);
    return (int)check(launch, "execve", failed);
}

BULKHEAD_END_UNSANITIZED
