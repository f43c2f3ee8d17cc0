#include "first_path.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char path[PATH_MAX];
static const void *signature;
static size_t signature_bytes;

static void remember_signature(void) {
    char name[sizeof path + sizeof ".signature"];
    snprintf(name, sizeof name, "%s.signature", path);
    int file = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0) return;
    struct stat status;
    if (fstat(file, &status) == 0 && status.st_size <= bulkhead_largest_signature) {
        void *bytes = malloc((size_t)status.st_size);
        ssize_t count = bytes ? read(file, bytes, (size_t)status.st_size) : -1;
        signature = bytes;
        signature_bytes = count < 0 ? 0 : (size_t)count;
    }
    close(file);
}

// Swift has no code that runs at a program's start, and by the first call an upgrade may have replaced its files.
__attribute__((constructor)) static void remember(void) {
    if (readlink("/proc/self/exe", path, sizeof path - 1) > 0) remember_signature();
}

const char *bulkhead_first_path(void) { return path; }

const void *bulkhead_first_signature(size_t *count) {
    *count = signature_bytes;
    return signature;
}
