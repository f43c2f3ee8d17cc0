#pragma once

/// Where this process's executable was when it started, or an empty string if /proc couldn't say.
const char *_Nonnull bulkhead_first_path(void);
