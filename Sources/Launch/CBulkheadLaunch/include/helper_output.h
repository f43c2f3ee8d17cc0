// Turns what a helper writes into lines that are safe to show, for a host, for the journal and for the report of its end.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#pragma clang assume_nonnull begin

enum { bulkhead_tail_bytes = 32 << 10 };

/// One output stream. It starts as all zeros, and its owner frees `bytes`.
struct bulkhead_output {
    /// What has yet to be relayed, after at least `bulkhead_tail_bytes` of what has been, if there were so many.
    char *_Nullable bytes;
    size_t count, relayed;
    /// Whether the start of the current line has been relayed already, and that line's level.
    bool is_within_line;
    int level;
};

/// Reads up to `most` bytes from a nonblocking pipe. Returns false once the pipe has ended.
bool bulkhead_output_read(struct bulkhead_output *output, int pipe, size_t most);

/// Reads all that the pipe holds now. It doesn't wait for the pipe's end, which a program of the helper's may hold open.
void bulkhead_output_read_rest(struct bulkhead_output *output, int pipe);

/// Calls `take` with each line that has been read whole or, with `is_last`, with all that is left. The text is UTF-8 with
/// its control characters escaped, and a long line comes in pieces. The level is syslog's, from 2 to 7, if the line
/// started with one as in "<4>". Otherwise it is 0.
void bulkhead_output_relay(struct bulkhead_output *output, bool is_last,
                           void (*take)(int level, const char *text, void *context), void *context);

#pragma clang assume_nonnull end
