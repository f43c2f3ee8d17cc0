// A process can have only one listener, so a template's gate also answers for the template's forks, and watches each of
// them. Every fork has a `struct gate` of its own, with no thread.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct gate;
struct question;

/// What a template reads from its channel. A new fork's descriptors come with it.
struct fork_request {
    uint64_t number;
    /// Whether it asks for the end of the fork that has this number, and not for a new one.
    bool is_kill;
    /// The name of the fork's temporary folder, or nothing.
    char folder[15];
};

/// How a template's launcher tells the gate of new forks. It has no descriptor, since the two have separate tables.
struct fork_arrivals {
    atomic_int owners;
    /// Set before the first fork is asked for. Until then, each process that asks is one of the template's own programs.
    atomic_bool has_begun;
    pthread_mutex_t lock;
    struct gate *waiting;
    /// The gate's thread, while it would sleep past a new fork's first look. Otherwise it is 0.
    pid_t sleeper;
    bool is_closed;
};

/// Returns null if there is no memory.
struct fork_arrivals *bulkhead_arrivals_make(void);
void bulkhead_arrivals_release(struct fork_arrivals *arrivals);

/// For the launcher. The gate takes over `fork`, unless this returns false because the template has ended.
bool bulkhead_arrivals_add(struct fork_arrivals *arrivals, struct gate *fork);

// The rest are for the gate's own thread.

/// Drops the forks that have ended, and looks at those that are due. Returns the sooner of `milliseconds` and their next.
int bulkhead_gate_tend_forks(struct gate *template, int milliseconds);

/// The gate that answers a question. Null if the asker is of no fork, as is a program that has outlived its own.
struct gate *bulkhead_gate_of_asker(const struct question *question);

void bulkhead_gate_drop_forks(struct gate *template);
