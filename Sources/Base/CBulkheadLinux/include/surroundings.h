// What this process's own surroundings let it do for a helper: filters that others have put on it, and odd file systems.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// What a launch calls that the usual filters of a hardened service leave out.
enum __attribute__((enum_extensibility(closed))) bulkhead_calls {
    bulkhead_calls_seccomp,
    bulkhead_calls_landlock,
    bulkhead_calls_mounts,
    bulkhead_calls_loopback,
    bulkhead_calls_borrowing,
    bulkhead_calls_peeking,
    bulkhead_calls_capset,
};

/// Whether a filter would kill this process for making one of them. Under a filter, the first use forks to find out.
bool bulkhead_are_fatal(enum bulkhead_calls calls);

// Swift sees a macro only if it is a single literal.
#define BULKHEAD_UNIT_ADVICE \
    "A service needs SystemCallFilter=seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self capset."

bool bulkhead_has_seccomp_filters(void);

/// Returns 0 if a helper can have a gate, or else the error that it would get. It forks.
int bulkhead_try_gate(void);

/// Whether a gate could also read the paths that a helper names. The first use may fork.
bool bulkhead_can_ask_gate(void);

/// For an error from `bulkhead_try_gate`: a sentence if this machine has no listener to give, and otherwise null.
const char *_Nullable bulkhead_why_no_listener(int error);

/// Whether this process may call `pidfd_getfd`.
bool bulkhead_can_borrow(void);

/// A number that names a socket's network namespace, or 0 before Linux 5.14.
uint64_t bulkhead_network_of(int socket);

/// The name of the path's file system, if that is one on which Landlock can deny what a rule allows. Otherwise null.
const char *_Nullable bulkhead_troubles_landlock(const char *_Nonnull path);
