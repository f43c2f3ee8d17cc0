#pragma once

/// Copies the next piece of one file to another, and sets `count` to its size. An offset is -1 for a file that has
/// none. It waits only a moment for a pipe or a socket, so the piece may be empty. Returns 1 if there may be more, 0 at
/// the end, and otherwise -1 with errno set.
int bulkhead_copy_piece(int source, long source_offset, int target, long target_offset, long *_Nonnull count);
