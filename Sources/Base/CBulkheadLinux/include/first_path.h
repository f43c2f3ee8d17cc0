#pragma once

#include <stddef.h>

enum { bulkhead_largest_signature = 16 << 20 };

/// Where this process's executable was when it started, or an empty string if /proc couldn't say.
const char *_Nonnull bulkhead_first_path(void);
/// The contents of the signature that was then beside it, if there was one.
const void *_Nullable bulkhead_first_signature(size_t *_Nonnull count);
