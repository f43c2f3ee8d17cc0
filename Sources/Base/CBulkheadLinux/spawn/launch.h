// What the parts of a launch share.
#pragma once

#include <errno.h>
#include <linux/filter.h>

#include "../confine/layers.h"
#include "../gate/gate.h"
#include "../system/unsanitized.h"
#include "spawn_confined.h"

enum { LAUNCH_STACK_BYTES = 128 << 10 };

/// It is in memory that the launcher shares with its new processes until they exec.
struct launch {
    const struct bulkhead_spawn_request *request;
    /// A copy for the child to fill in, if it has any steps.
    struct sock_filter *filter;
    size_t filter_steps;
    uint32_t key[3];
    /// A socket pair over which the child sends the listener for its gate, or -1.
    int courier[2];
    bool has_listener;
    /// Whether Landlock lets it read its /proc, so that the gate needn't hear of each file that it opens.
    bool has_whole_proc;
    /// The launcher's /proc, or -1.
    int outer_proc;
    /// Names the helper's own network namespace, or is 0 if it has none.
    uint64_t network;
    pid_t keeper_id;
    /// The keeper's end of `result.lifeline`.
    int far_lifeline;
    /// Whether a filter of the launcher's would kill the child for `capset`, or the keeper for `seccomp`.
    bool is_capset_fatal, is_seccomp_fatal;
    /// Whether the gate can take a copy of one of the helper's sockets.
    bool can_borrow;
    /// The top of the child's stack.
    char *stack;
    struct bulkhead_spawn_result result;
};

/// Returns `value`, unless it is negative. Then it records the failure and ends the calling process.
__attribute__((disable_sanitizer_instrumentation))
static inline long bulkhead_launch_check(struct launch *launch, const char *call, long value) {
    if (value >= 0) return value;
    launch->result.failed_call = call;
    launch->result.error = errno;
    return syscall(SYS_exit, 127);
}

/// Records a failure in the launcher itself.
static inline void bulkhead_launch_fail(struct launch *launch, const char *call, int error) {
    launch->result.failed_call = call;
    launch->result.error = error;
}

/// Whether the gate has to open files for writing in the helper's private /tmp or /dev/shm.
bool bulkhead_has_guarded_path(const struct launch *launch);

/// Installs the launch's filter in the calling process, and sends its listener over `courier` if it has one.
void bulkhead_install_filter(struct launch *launch, pid_t pid, int courier);

/// Confines the calling process and executes the program. `launch->result.pid` is its ID as the launcher counts, or 0
/// if it has no other.
int bulkhead_become_program(void *launch);

struct namespaces;

/// Starts the program under a keeper, and fills `launch->result`. With `namespaces`, the keeper is in new ones, and calls
/// `start_in_namespaces` to set them up, start the program and return its ID there.
void bulkhead_start_kept(struct launch *launch, struct namespaces *namespaces, int (*start_in_namespaces)(struct namespaces *));

/// Has the keeper's reaper ask why its program was killed. It takes over `cause`.
void bulkhead_keeper_set_cause(struct bulkhead_keeper *keeper, struct cause *cause);

/// The same as `bulkhead_start_kept`, in new namespaces. Returns false if the machine doesn't allow them.
bool bulkhead_start_apart(struct launch *launch);
