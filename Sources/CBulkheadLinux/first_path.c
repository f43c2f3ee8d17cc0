#include "first_path.h"

#include <limits.h>
#include <unistd.h>

static char path[PATH_MAX];

// Swift has no code that runs at a program's start, and by the first call an upgrade may have moved the file.
__attribute__((constructor)) static void remember(void) {
    if (readlink("/proc/self/exe", path, sizeof path - 1) < 0) path[0] = 0;
}

const char *bulkhead_first_path(void) { return path; }
