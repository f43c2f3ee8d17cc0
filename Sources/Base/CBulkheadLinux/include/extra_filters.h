// Small seccomp filters that are added to the sandbox's own. Each call returns -1 and sets errno on failure.
#pragma once

#include <stdint.h>

/// Makes this process ask before it starts a thread, and returns the descriptor on which it asks. RLIMIT_NPROC won't
/// do: it counts all of a user's threads, and doesn't hold for root.
int bulkhead_thread_gate_install(void);

/// Answers a question if one is waiting, with EAGAIN if the asker has `limit` threads already. Returns -1 once there
/// is nobody left to ask.
int bulkhead_thread_gate_answer(int gate, uint64_t limit);

/// From now on, no thread of this process can map a file as code. Otherwise one that it can write, such as a memfd,
/// would get round the ban on writable code.
int bulkhead_forbid_new_code(void);
