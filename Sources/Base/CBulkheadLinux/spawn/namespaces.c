// Sets up a helper's user, mount, PID and network namespaces. Most of it runs in their first process, the keeper.
//
// The helper's root is a tmpfs, with each granted path bound at its real place. In its /proc, an empty mount covers
// each entry that is not on the list in proc.c. A helper that has the permission Network gets no network namespace.
// There is no IPC namespace, because seccomp refuses the IPC system calls.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launch.h"
#include "surroundings.h"
#include "system_calls.h"

BULKHEAD_BEGIN_UNSANITIZED

#define check(call, value) bulkhead_launch_check(namespaces->launch, call, value)

enum { MOST_TRIES = 64 };

struct namespaces {
    struct launch *launch;
    /// Whether a failure, if there is one now, means that the machine allows no such namespaces.
    bool is_unsupported;
    bool wants_network;
    char user_map[32], group_map[32];
    /// The ID, as the launcher counts, of the process that has made the view. It is 0 until that has succeeded.
    int view_maker;
    int tries;
    bool wants_another_try;
};

/// The caller's ID in the namespace of this /proc, or -1.
static int id_in(int proc) {
    char text[16] = {0};
    return readlinkat(proc, "self", text, sizeof text - 1) < 0 ? -1 : atoi(text);
}

static void set_last_id(int proc, int id) {
    char text[16] = {0}, *start = text + sizeof text - 1;
    do *--start = (char)('0' + id % 10); while (id /= 10);
    bulkhead_write_file(proc, "sys/kernel/ns_last_pid", start);
}

// The helper gets the same ID inside its namespace as outside, so that what it says of itself in a log, a lock or a
// file's name is unique and true. The outer one can only be guessed, and another process may take it first.
static int become_helper(void *context) {
    struct namespaces *namespaces = context;
    struct launch *launch = namespaces->launch;
    int id = launch->result.pid = (int)check("readlink /proc/self", id_in(launch->outer_proc));
    namespaces->wants_another_try = id != syscall(SYS_getpid) && ++namespaces->tries < MOST_TRIES;
    return namespaces->wants_another_try ? 0 : bulkhead_become_program(launch);
}

static int start_helper(struct namespaces *namespaces, int inner_proc) {
    for (int last = namespaces->view_maker;; last = namespaces->launch->result.pid) {
        set_last_id(inner_proc, last);
        namespaces->wants_another_try = false;
        int flags = CLONE_VM | CLONE_VFORK | SIGCHLD;
        int helper = (int)check("clone", raw_clone(become_helper, namespaces->launch->stack, flags, namespaces));
        if (!namespaces->wants_another_try) return helper;
        syscall(SYS_wait4, helper, NULL, 0, NULL);
    }
}

/// Returns what names the caller's new network, or 0 if the helper has to do without loopback.
static uint64_t start_loopback(void) {
    int socket = (int)syscall(SYS_socket, AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    return syscall(SYS_ioctl, socket, SIOCSIFFLAGS, &loopback) < 0 ? 0 : bulkhead_network_of(socket);
}

static int make_view(void *context) {
    struct namespaces *namespaces = context;
    const char *call = NULL;
    if (bulkhead_view_enter(&namespaces->launch->request->confinement->view, &call, &namespaces->is_unsupported) < 0) check(call, -1);
    namespaces->view_maker = (int)check("readlink /proc/self", id_in(namespaces->launch->outer_proc));
    return 0;
}

/// The view and the network take about as long as each other. So a process that shares the keeper's root makes the one
/// while the keeper makes the other. Returns whether there is a new network.
static bool make_view_and_network(struct namespaces *namespaces) {
    if (!namespaces->wants_network) return make_view(namespaces), false;
    long maker = check("clone", raw_clone(make_view, namespaces->launch->stack, CLONE_VM | CLONE_FS | CLONE_FILES | SIGCHLD, namespaces));
    bool has_network = raw_call(SYS_unshare, CLONE_NEWNET, 0, 0, 0, 0) == 0;
    raw_call(SYS_wait4, maker, 0, 0, 0, 0);
    const struct bulkhead_spawn_result *result = &namespaces->launch->result;
    errno = result->failed_call ? result->error : ECHILD;
    if (!namespaces->view_maker) check(result->failed_call ? result->failed_call : "clone", -1);
    return has_network;
}

static int start_in_namespaces(struct namespaces *namespaces) {
    struct launch *launch = namespaces->launch;
    check("write setgroups", bulkhead_write_file(launch->outer_proc, "self/setgroups", "deny"));
    check("write uid_map", bulkhead_write_file(launch->outer_proc, "self/uid_map", namespaces->user_map));
    check("write gid_map", bulkhead_write_file(launch->outer_proc, "self/gid_map", namespaces->group_map));
    int inner_proc = (int)check("mount proc", bulkhead_mount_proc());
    const struct bulkhead_confinement *confinement = launch->request->confinement;
    bool has_own_network = make_view_and_network(namespaces);
    namespaces->is_unsupported = false;
    bool shares_sockets = confinement->abilities.programs && confinement->abilities.forks;
    if (has_own_network && confinement->abilities.programs && !shares_sockets) launch->network = start_loopback();
    // Each process's folder shows the connections of its whole network.
    launch->has_whole_proc = (has_own_network && !shares_sockets) || confinement->grants_proc || !confinement->can_ask;
    check("landlock_add_rule /proc", bulkhead_confinement_allow_proc(confinement, launch->has_whole_proc));
    launch->result.layers |= bulkhead_layer_namespaces;
    return start_helper(namespaces, inner_proc);
}

static bool is_shortage(int error) { return error == ENOMEM || error == EAGAIN || error == EMFILE || error == ENFILE; }

/// The call that the machine has forbidden, its error, and the user to whom. Ubuntu logs each attempt, so there is no second.
static _Atomic(const char *) refused_call;
static atomic_int refusal_error;
static atomic_uint refused_user;

/// Running out of namespaces, or a path that can't be mounted, says nothing about the next launch. Nor does a failure in
/// a launcher that isn't dumpable at the moment, since its children can't write their own files in /proc.
static void remember_if_forbidden(const struct bulkhead_spawn_result *result) {
    if (result->error != EPERM && result->error != EACCES && result->error != ENOSYS) return;
    if (prctl(PR_GET_DUMPABLE, 0, 0, 0, 0) != 1) return;
    atomic_store(&refusal_error, result->error);
    atomic_store(&refused_user, geteuid());
    atomic_store(&refused_call, result->failed_call);
}

bool bulkhead_start_apart(struct launch *launch) {
    const char *refused = atomic_load(&refused_call);
    if (refused && atomic_load(&refused_user) == geteuid()) {
        return bulkhead_launch_fail(launch, refused, atomic_load(&refusal_error)), false;
    }
    if (bulkhead_are_fatal(bulkhead_calls_mounts) || bulkhead_are_fatal(bulkhead_calls_capset) ||
        bulkhead_are_fatal(bulkhead_calls_seccomp)) {
        return bulkhead_launch_fail(launch, "mount (a seccomp filter forbids what it takes)", EPERM), false;
    }
    const struct bulkhead_abilities *abilities = &launch->request->confinement->abilities;
    struct namespaces namespaces = {
        .launch = launch,
        .is_unsupported = true,
        .wants_network = !abilities->network && !bulkhead_are_fatal(bulkhead_calls_loopback),
    };
    snprintf(namespaces.user_map, sizeof namespaces.user_map, "%u %u 1", geteuid(), geteuid());
    snprintf(namespaces.group_map, sizeof namespaces.group_map, "%u %u 1", getegid(), getegid());
    if (launch->outer_proc >= 0 && id_in(launch->outer_proc) == getpid()) {
        bulkhead_start_kept(launch, &namespaces, start_in_namespaces);
    } else {
        bulkhead_launch_fail(launch, "open /proc", launch->outer_proc < 0 ? ENOENT : ESRCH);
    }
    if (!launch->result.failed_call || !namespaces.is_unsupported || is_shortage(launch->result.error)) return true;
    remember_if_forbidden(&launch->result);
    return false;
}

BULKHEAD_END_UNSANITIZED
