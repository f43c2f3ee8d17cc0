#pragma once

#include <stdbool.h>

/// Copies the next piece of one file to another, and sets `count` to its size. An offset is -1 for a file that has
/// none. It waits only a moment for a pipe or a socket, so the piece may be empty. Returns 1 if there may be more, 0 at
/// the end, and otherwise -1 with errno set.
int bulkhead_copy_piece(int source, long source_offset, int target, long target_offset, long most_bytes, long *_Nonnull count);

/// `write(2)`, with no SIGPIPE.
long bulkhead_write_quietly(int target, const void *_Nonnull bytes, long count);

/// Sets disk space aside without changing the file. It fails only if there is none.
int bulkhead_reserve(int file, long offset, long count);

/// False for a named pipe.
bool bulkhead_is_pipe(int file);

/// `tee(2)`, which copies the start of one pipe to another and leaves it there. It doesn't wait, or raise SIGPIPE.
long bulkhead_pipe_peek(int source, int target);

/// Makes a pipe's capacity one page.
int bulkhead_pipe_shrink(int pipe);

/// Doubles a pipe's capacity, if this user may.
void bulkhead_pipe_grow(int pipe);
