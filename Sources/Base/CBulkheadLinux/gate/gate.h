// The gate decides the calls that seccomp and Landlock can't judge alone, because the answer depends on a path, a
// socket or a process. It is a thread of the launcher, and lasts until the helper's last process has gone.
//
// The asker can change its memory and its descriptors while it waits. So the gate takes its own copy of what the call
// names, checks that, and makes the call itself. It lets the asker go ahead only where a change would gain nothing.
#pragma once

#include <linux/seccomp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "spawn_confined.h"

/// A file or folder that the helper may write.
struct ground {
    struct ground *next;
    dev_t device;
    ino_t inode;
    /// Where the launcher finds it, if it is one of the helper's temporary folders. Otherwise it is null.
    char *temporary_path;
    /// Whether Landlock keeps its files from being linked or moved into a temporary folder. It does where that would add
    /// a right, and the right that those folders add is that of running a file.
    bool is_fenced;
    /// Where the helper finds it.
    char path[];
};

/// What a confinement grants that the gate has to know of.
struct holdings {
    struct ground *grounds;
    char **sockets;
    size_t socket_count;
};

void bulkhead_holdings_free(struct holdings *holdings);

struct gate {
    int listener;
    struct holdings holdings;
    struct bulkhead_resource_limits limits;
    /// All of the helper's programs descend from its keeper.
    pid_t keeper, helper;
    /// Names the helper's own network namespace, or is 0 if it has none.
    uint64_t network;
    /// Only while there is a limit to watch: the helper's pidfd, and its standard error. Otherwise they are -1.
    int process, errors;
    /// The gate's own thread, and those that are making a call for it. The last frees it.
    atomic_int threads;
};

/// Starts the thread, which takes over all that `gate` holds whatever the result. Returns 0 or an error number.
int bulkhead_gate_open(struct gate gate, int standard_error);

struct question {
    struct gate *gate;
    struct seccomp_notif notice;
    /// The asking thread's folder in /proc.
    int asker;
};

/// An answer is the call's result, a negative error number, or one of these.
enum { GO_AHEAD = -5000, ANSWERED = -5001 };

long bulkhead_gate_change_file(const struct question *question);
long bulkhead_gate_use_socket(const struct question *question);
long bulkhead_gate_connect_granted(const struct question *question);
long bulkhead_gate_start_thread(const struct question *question);
long bulkhead_gate_signal(const struct question *question);
long bulkhead_gate_set_group(const struct question *question);

/// Returns what the helper has gone over, or null.
const char *bulkhead_gate_find_excess(const struct gate *gate);

/// Copies the asker's memory. Returns how many bytes there were, up to `count`.
size_t bulkhead_gate_read(const struct question *question, uint64_t address, void *bytes, size_t count);

/// A number from the status of the process or thread whose folder in /proc this is, such as "PPid". Otherwise 0.
long bulkhead_gate_status(int process, const char *name);

/// Calls `visit` with the ID and the /proc folder of a process, and of each of its descendants.
void bulkhead_gate_visit_family(pid_t first, void (*visit)(pid_t id, int process, void *context), void *context);

/// Opens, with O_PATH, what a path leads to for `process`. It starts at that process's descriptor `folder`, which may
/// be AT_FDCWD. On failure it returns a negative error number.
int bulkhead_gate_find(const struct gate *gate, int process, int folder, const char *path, bool follow);

/// The ground that this file is, or is beneath, as `process` has it mounted. Otherwise null.
const struct ground *bulkhead_gate_ground_of(const struct gate *gate, int process, int file);

/// Whether `process` could have linked or moved this file to where it is, from a folder that it is granted.
bool bulkhead_gate_may_be_brought(const struct gate *gate, int process, int file);

/// A path by which this thread can name one of its descriptors.
struct descriptor_path {
    char text[48];
};

struct descriptor_path bulkhead_path_of(int descriptor);
