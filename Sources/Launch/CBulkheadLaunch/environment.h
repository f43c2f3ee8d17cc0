// The variables that a helper starts with.
#pragma once

#include "start_helper.h"

/// Returns a list for `execve`. `home` is the helper's own folder, or null.
char **bulkhead_environment_make(const struct bulkhead_plan *plan, const char *home);
void bulkhead_environment_free(char **entries);

/// `asprintf`. Like Swift, it ends the process if there is no memory.
__attribute__((format(printf, 1, 2))) char *bulkhead_format(const char *format, ...);
