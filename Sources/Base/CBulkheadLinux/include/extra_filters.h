// Small seccomp filters besides the sandbox's own.
#pragma once

#include <stdbool.h>
#include <stddef.h>

/// For a helper that is unconfined but has a limit on its threads. `bytes` gets its size.
const void *_Nonnull bulkhead_thread_filter(size_t *_Nonnull bytes);

/// From now on, no thread of this process can map a file as code. Otherwise one that it can write, such as a memfd,
/// would get round the ban on writable code. Unless it is a template, it can add no later filter either.
/// Returns -1 and sets errno on failure.
int bulkhead_forbid_new_code(bool is_template);

/// For a fork: takes away what only its template needs. Returns -1 and sets errno on failure.
int bulkhead_forbid_forking(bool has_programs);
