// Runs a program under ptrace, whose requests Swift can't make, to see which system calls are refused.
#pragma once

#include <stdint.h>

struct bulkhead_refusal {
    int thread;
    int call;
    uint64_t arguments[6];
    /// One that a sandbox can cause, such as EPERM, or ENOENT for a path that is hidden.
    int error;
};

/// Runs the program to its end, and returns its status as a shell would, or -1 with errno set. `refused` is called,
/// while the thread is stopped, for each refusal in the program or any process that it starts.
/// It calls `succeeded` with the ID of each process or thread that exits with the status 0.
int bulkhead_trace(
    char *_Nullable const *_Nonnull arguments,
    void (*_Nonnull refused)(const struct bulkhead_refusal *_Nonnull refusal),
                   void (*_Nonnull succeeded)(int));
