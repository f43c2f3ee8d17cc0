// Fills in a launch's seccomp filter and installs it. Like child.c, it runs between clone and exec.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launch.h"
#include "passing.h"
#include "surroundings.h"

BULKHEAD_BEGIN_UNSANITIZED

/// From Linux 5.19, this keeps a signal from interrupting a call that the gate has begun to make.
enum { WAIT_KILLABLE_ONCE_RECEIVED = 1 << 5, SCOPES_SIGNALS_FROM = 6 };
enum verdict : uint32_t {
    ALLOW = SECCOMP_RET_ALLOW,
    REFUSE = SECCOMP_RET_ERRNO | EPERM,
    UNSUPPORTED = SECCOMP_RET_ERRNO | EAFNOSUPPORT,
    // These two differ only where there can be no gate. The kernel ignores the low bits.
    ASK = SECCOMP_RET_USER_NOTIF,
    ASK_OR_ALLOW = ASK | 1,
};

bool bulkhead_has_guarded_path(const struct launch *launch) {
    const struct bulkhead_confinement *confinement = launch->request->confinement;
    for (const struct writable_path *writable = confinement ? confinement->holdings.writable_paths : NULL; writable; writable = writable->next) {
        // One that takes another folder's place is there only in namespaces.
        if (writable->is_guarded && (launch->result.layers & bulkhead_layer_namespaces || writable->is_in_place)) return true;
    }
    return false;
}

static enum verdict verdict_on(enum bulkhead_matter matter, const struct launch *launch) {
    const struct bulkhead_confinement *confinement = launch->request->confinement;
    bool has_loopback = confinement && (confinement->abilities.network || launch->network);
    switch (matter) {
    case bulkhead_matter_threads: return launch->request->limits.threads ? ASK : ALLOW;
    case bulkhead_matter_metadata: return confinement->holdings.writable_paths ? ASK : REFUSE;
    case bulkhead_matter_writability:
        return launch->result.layers & bulkhead_layer_namespaces || !confinement->landlock_version ? ALLOW : ASK_OR_ALLOW;
    case bulkhead_matter_signals:
        if (launch->result.layers & bulkhead_layer_namespaces && !confinement->abilities.forks) return ALLOW;
        return confinement->landlock_version >= SCOPES_SIGNALS_FROM ? ALLOW : ASK;
    case bulkhead_matter_groups:
    case bulkhead_matter_listening: return has_loopback ? ALLOW : ASK;
    case bulkhead_matter_binding: return !has_loopback ? ASK : bulkhead_may_write_granted(&confinement->holdings) && confinement->can_ask ? ASK_OR_ALLOW : ALLOW;
    case bulkhead_matter_reading: return launch->has_whole_proc || !confinement->landlock_version ? ALLOW : ASK_OR_ALLOW;
    case bulkhead_matter_writing: return bulkhead_has_guarded_path(launch) ? ASK_OR_ALLOW : ALLOW;
    case bulkhead_matter_creating: return bulkhead_has_guarded_path(launch) || bulkhead_may_write_granted(&confinement->holdings) ? ASK_OR_ALLOW : ALLOW;
    case bulkhead_matter_making: return bulkhead_may_write_granted(&confinement->holdings) ? ASK_OR_ALLOW : ALLOW;
    // A socket that the gate makes belongs to the launcher's network, where a helper with a loopback could take a name.
    case bulkhead_matter_unix_sockets: return has_loopback || launch->can_borrow ? ALLOW : ASK_OR_ALLOW;
    case bulkhead_matter_socket_names:
    case bulkhead_matter_starting: return ASK_OR_ALLOW;
    case bulkhead_matter_interfaces: return ASK;
    case bulkhead_matter_netlink_binding: return has_loopback ? ASK_OR_ALLOW : ASK;
    // Java lists its interfaces through such a socket, and takes this answer to mean that there are none.
    case bulkhead_matter_datagrams: return has_loopback ? ALLOW : UNSUPPORTED;
    case bulkhead_matter_loopback: return has_loopback ? ALLOW : REFUSE;
    // With seccomp alone, it could link any socket into its own folder.
    case bulkhead_matter_connecting: return launch->result.layers & (bulkhead_layer_landlock | bulkhead_layer_namespaces) ? ASK : REFUSE;
    case bulkhead_matter_granted_sockets: return confinement->holdings.socket_count ? ASK : REFUSE;
    }
    return REFUSE;
}

static bool is_return(const struct sock_filter *step, uint32_t action) {
    return step->code == (BPF_RET | BPF_K) && (step->k & SECCOMP_RET_ACTION_FULL) == action;
}

/// Returns whether it asks the gate anything.
static bool fill_in(const struct sock_fprog *program, const struct launch *launch, pid_t pid) {
    bool asks = false;
    for (struct sock_filter *step = program->filter; step < program->filter + program->len; step++) {
        if (is_return(step, SECCOMP_RET_TRACE)) {
            step->k = verdict_on(step->k & SECCOMP_RET_DATA, launch);
            asks |= is_return(step, ASK);
        } else if (step->k == bulkhead_placeholder_pid) {
            step->k = (uint32_t)pid;
        } else if (step->k >= bulkhead_placeholder_key0 && step->k <= bulkhead_placeholder_key2) {
            step->k = launch->key[step->k - bulkhead_placeholder_key0];
        }
    }
    return asks;
}

static long install(const struct sock_fprog *program, unsigned flags) {
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, program);
}

/// Whether the definition names something that only the gate can answer. Otherwise the helper can start without that.
static bool needs_gate(const struct bulkhead_spawn_request *request) {
    return request->limits.threads || request->confinement->holdings.socket_count;
}

void bulkhead_install_filter(struct launch *launch, pid_t pid, int courier) {
    struct sock_fprog program = {(unsigned short)launch->filter_steps, launch->filter};
    if (fill_in(&program, launch, pid)) {
        long listener = install(&program, SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE_ONCE_RECEIVED);
        if (listener < 0 && errno == EINVAL) listener = install(&program, SECCOMP_FILTER_FLAG_NEW_LISTENER);
        bool is_withheld = listener < 0 && bulkhead_why_no_listener(errno);
        if (!is_withheld || needs_gate(launch->request)) {
            launch->result.lacks_sandbox &= listener < 0 && !is_withheld && errno != EMFILE;
            bulkhead_launch_check(launch, BULKHEAD_GATE_CALL, listener);
            bulkhead_launch_check(launch, "sendmsg", bulkhead_send_descriptor(courier, "g", 1, (int)listener));
            launch->has_listener = true;
            return;
        }
        for (struct sock_filter *step = program.filter; step < program.filter + program.len; step++) {
            if (is_return(step, ASK)) step->k = step->k == ASK_OR_ALLOW ? ALLOW : REFUSE;
        }
    }
    bulkhead_launch_check(launch, "seccomp", install(&program, 0));
}

BULKHEAD_END_UNSANITIZED
