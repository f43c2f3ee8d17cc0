// Small seccomp filters besides the sandbox's own.
#pragma once

#include <stddef.h>

/// For a helper that is unconfined but has a limit on its threads. `bytes` gets its size.
const void *_Nonnull bulkhead_thread_filter(size_t *_Nonnull bytes);

/// From now on, no thread of this process can map a file as code. Otherwise one that it can write, such as a memfd,
/// would get round the ban on writable code. Returns -1 and sets errno on failure.
int bulkhead_forbid_new_code(void);
