// The seccomp filter of a confined helper. filter.c lists the calls that it allows.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define BULKHEAD_LIBSECCOMP "libseccomp.so.2"

struct bulkhead_filter {
    /// A BPF program with the placeholders of spawn_confined.h, which is never freed. Null after a failure.
    const void *_Nullable program;
    size_t bytes;
    /// It is ELIBACC if libseccomp can't be loaded.
    int error;
};

struct bulkhead_filter_kind {
    bool enhanced, network, sanitized;
    /// Whether it is for a template.
    bool forks;
    /// These two say what Landlock doesn't cover, and are those of the launch's confinement.
    bool allows_truncating, bans_writing;
};

/// The first version of Landlock that decides who may truncate a file.
enum { bulkhead_landlock_truncating = 3 };

/// Compiles each kind only once. Any thread may call it, for instance to have a filter ready before it is needed.
struct bulkhead_filter bulkhead_filter_for(struct bulkhead_filter_kind kind);
