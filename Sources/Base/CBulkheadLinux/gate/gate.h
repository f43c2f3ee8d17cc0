// The gate decides the calls that seccomp and Landlock can't judge alone, because the answer depends on a path, a
// socket or a process. It also watches what the helper uses. It is a thread of the launcher, and lasts until the helper's
// last process has gone.
//
// The asker can change its memory and its descriptors while it waits. So the gate takes its own copy of what the call
// names, checks that, and makes the call itself. It lets the asker go ahead only where a change would gain nothing.
#pragma once

#include <limits.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "../confine/holdings.h"
#include "../system/files.h"
#include "forks.h"
#include "spawn_confined.h"

/// The kernel never sends that signal. It goes to the gate's thread alone, which has all signals blocked.
enum { WAKING_SIGNAL = SIGSTKFLT, FIRST_LOOK_MILLISECONDS = 20 };

/// What watch.c keeps from one look at the helper to the next.
struct watch {
    /// False once the helper has ended, or has been killed.
    bool is_on;
    /// A copy of the launcher's end of the lifeline while it is on, or -1 for a fork.
    int lifeline;
    /// A timer on the helper's processor time. It sends WAKING_SIGNAL, with the helper's ID.
    bool has_timer;
    int timer;
    /// In milliseconds. An idle helper is not looked at until it works again.
    int64_t next_look;
    bool is_idle;
    /// At the last look: the helper's processor time, its tasks and, if memory was short, its memory.
    int64_t work;
    uint64_t tasks, memory;
    /// The most tasks that it has had room for.
    uint64_t task_room;
};

struct gate {
    /// -1 if it has only to watch.
    int listener;
    struct holdings holdings;
    struct bulkhead_resource_limits limits;
    /// All of the helper's programs descend from its keeper. A fork has none, and they descend from the fork.
    pid_t keeper, helper;
    /// The helper's ID in its own namespace, which differs only for a fork.
    pid_t inner_id;
    /// Names the helper's own network namespace, or is 0 if it has none.
    uint64_t network;
    /// Whether it has the permission Network.
    bool has_machines_network;
    bool has_namespaces, has_cgroup, may_have_programs;
    /// Whether it is asked each time that one of the helper's processes starts.
    bool hears_of_programs;
    /// Whether any of its writable paths is guarded.
    bool guards_writing;
    struct cause *cause;
    struct watch watch;
    struct made_files *made;
    struct kept_sockets *kept_sockets;
    /// The helper's memory, or -1. A launcher that gives up its privileges can't open that again.
    int memory;
    /// The gate's own thread, those that are making a call for it, and its forks. The last frees it.
    atomic_int threads;
    /// For a template: its forks, newest first, and its channel. Otherwise they are null and -1.
    struct fork_arrivals *arrivals;
    struct gate *forks;
    int channel;
    /// Answers the questions that are waiting. Measuring one fork can take long, and must not hold up the others.
    void (*catch_up)(struct gate *template);
    /// For a fork.
    struct gate *template, *next_fork;
    uint64_t fork_number;
};

void bulkhead_gate_close_descriptors(const struct gate *gate);
/// Frees all that it holds.
void bulkhead_gate_release(struct gate *gate);
void bulkhead_gate_leave(struct gate *gate);

/// Starts the thread, which takes over all that `gate` holds whatever the result, and copies `lifeline` and any channel.
/// Returns 0 or an error number.
int bulkhead_gate_open(struct gate gate, int lifeline);

struct question {
    struct gate *gate;
    struct seccomp_notif notice;
    /// The asking thread's folder in /proc.
    int asker;
    /// Whether it has a thread to itself.
    bool may_wait;
};

/// An answer is the call's result, a negative error number, or one of these. After the last, the question is put again
/// on a thread of its own.
enum { GO_AHEAD = -5000, ANSWERED = -5001, MUST_WAIT = -5002 };

/// Whether a glance shows that the call opens a file for reading outside /proc, as nearly all that the gate hears of do.
bool bulkhead_gate_is_plain_open(const struct seccomp_notif *notice);

long bulkhead_gate_name_file(const struct question *question);
long bulkhead_gate_change_file(const struct question *question);
long bulkhead_gate_use_socket(const struct question *question);
long bulkhead_gate_connect_granted(const struct question *question);
long bulkhead_gate_make_socket(const struct question *question);
long bulkhead_gate_open_netlink(const struct question *question);
long bulkhead_gate_name_socket(const struct question *question);
long bulkhead_gate_describe_interface(const struct question *question);
/// Whether the call's first argument is a socket from `bulkhead_gate_open_netlink`.
bool bulkhead_gate_is_about_netlink(const struct question *question);
long bulkhead_gate_start_thread(const struct question *question);
long bulkhead_gate_signal(const struct question *question);
long bulkhead_gate_set_group(const struct question *question);

/// Returns a copy of the socket that is the call's first argument, or -1.
int bulkhead_gate_borrow_socket(const struct question *question);
/// Closes that copy. After the last call on a socket, the gate keeps no other, which would delay the socket's end.
void bulkhead_gate_return_socket(struct gate *gate, int borrowed, bool is_last_call);
void bulkhead_gate_forget_sockets(struct gate *gate);

/// Answers with a copy of a descriptor.
long bulkhead_gate_hand_over(const struct question *question, int descriptor, bool closes_on_exec);

/// What a call says of a file that it opens or makes.
struct named_path {
    /// The asker's descriptor, or AT_FDCWD.
    int folder;
    int flags;
    mode_t mode;
    char text[PATH_MAX];
};

long bulkhead_gate_open_in_proc(const struct question *question, const struct named_path *named);
long bulkhead_gate_open_in_guarded(const struct question *question, const struct named_path *named);

/// Before a call that may make the file.
void bulkhead_gate_expect_file(const struct question *question, const struct named_path *named);
/// Before any call that could rename such a file, or that needs to know of it.
void bulkhead_gate_note_made_files(const struct question *question);
bool bulkhead_gate_has_made(const struct gate *gate, int file);
void bulkhead_gate_forget_made_files(struct gate *gate);

void bulkhead_watch_start(struct gate *gate);

// The next three are for the gate's own thread.

/// Looks at the helper if that is due. Returns the milliseconds until it next is, or -1.
int bulkhead_watch_continue(struct gate *gate);
/// For when the helper may have work again.
void bulkhead_watch_wake(struct watch *watch);
void bulkhead_watch_stop(struct watch *watch);

/// Copies the asker's memory. Returns how many bytes there were, up to `count`.
size_t bulkhead_gate_read(const struct question *question, uint64_t address, void *bytes, size_t count);

/// These return 0, or a negative error number.
int bulkhead_gate_read_path(const struct question *question, uint64_t address, char path[PATH_MAX]);
long bulkhead_gate_write(const struct question *question, uint64_t address, const void *bytes, size_t count);

/// Looks at the asker's descriptor that is the call's first argument. Returns false if it isn't open.
bool bulkhead_gate_stat_descriptor(const struct question *question, struct stat *status);

/// The last number on a line of the status of the process or thread whose folder in /proc this is, such as "PPid".
/// Otherwise 0.
long bulkhead_gate_status(int process, const char *name);

/// Calls `visit` with the ID and the /proc folder of the helper, and of each of its programs.
void bulkhead_gate_visit_family(const struct gate *gate, void (*visit)(pid_t id, int process, void *context), void *context);

/// Opens the /proc that the asker sees, or returns -1.
int bulkhead_gate_open_proc(const struct question *question);
/// `process` is a folder in that `proc`.
bool bulkhead_gate_is_in_family(const struct gate *gate, int proc, int process);

/// The ID of the child of `top` that `process` is or descends from, or 0. With -1 for `proc`, it uses the launcher's.
pid_t bulkhead_gate_ancestor_below(pid_t top, int proc, int process);

/// Opens, with O_PATH, what a path leads to for `process`. It starts at that process's descriptor `folder`, which may
/// be AT_FDCWD. On failure it returns a negative error number.
int bulkhead_gate_find(const struct gate *gate, int process, int folder, const char *path, bool follow);

/// The same for the folder that a path's last step is in. `name` gets that step, with any slashes after it.
int bulkhead_gate_find_parent(const struct question *question, const struct named_path *named, const char **name);

/// The writable path that this file is, or is beneath, as `process` has it mounted. Otherwise null.
const struct writable_path *bulkhead_gate_writable_path_of(const struct gate *gate, int process, int file);

/// Whether `process` could have linked or moved this file to where it is, from a folder that it is granted.
bool bulkhead_gate_may_be_brought(const struct gate *gate, int process, int file);
