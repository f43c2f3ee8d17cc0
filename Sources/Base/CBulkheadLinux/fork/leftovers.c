#define _GNU_SOURCE
#include "leftovers.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "../system/cgroups.h"
#include "../system/files.h"
#include "messages.h"

static char reason[PATH_MAX + 256];
#define because(...) (snprintf(reason, sizeof reason, __VA_ARGS__), reason)

bool bulkhead_has_other_threads(void) {
    // A thread that has been joined is listed for a moment longer.
    enum { TRIES = 200, PAUSE_MICROSECONDS = 500 };
    for (int try = 0; try < TRIES; try++) {
        // The folder has a link for each thread, besides its own two.
        struct stat threads;
        if (stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 3) return false;
        usleep(PAUSE_MICROSECONDS);
    }
    return true;
}

static int open_again(const struct open_file *file) {
    return open(bulkhead_path_of(file->descriptor).text, (file->flags & ~O_NOFOLLOW) | O_CLOEXEC);
}

/// A file with no name could be opened again for writing. The devices of this major number, such as /dev/null, keep nothing.
static bool is_harmless(const struct open_file *file) {
    enum { MEMORY_DEVICES = 1 };
    struct stat status;
    struct statfs system;
    // One in /proc may show the template.
    if (fstat(file->descriptor, &status) < 0 || fstatfs(file->descriptor, &system) < 0 || system.f_type == PROC_SUPER_MAGIC) return false;
    if (S_ISCHR(status.st_mode)) return major(status.st_rdev) == MEMORY_DEVICES;
    return (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) && (file->flags & O_ACCMODE) == O_RDONLY && status.st_nlink > 0;
}

static const char *review_descriptor(int descriptor, struct open_files *open) {
    struct open_file file = {descriptor, fcntl(descriptor, F_GETFL), fcntl(descriptor, F_GETFD) & FD_CLOEXEC, lseek(descriptor, 0, SEEK_CUR)};
    int copy = is_harmless(&file) ? open_again(&file) : -1;
    if (copy < 0) {
        char name[PATH_MAX];
        return because("its set-up leaves '%s' open, and each fork can have its own only of an ordinary file that is open for reading",
                       bulkhead_name_of(descriptor, name) ? name : "a file");
    }
    close(copy);
    if (!(open->files = realloc(open->files, (open->count + 1) * sizeof file))) abort();
    open->files[open->count++] = file;
    return NULL;
}

/// Under `EnhancedSecurity()` it can't list /proc/self/fd.
static const char *review_descriptors(struct open_files *open, int own) {
    int count = (int)bulkhead_read_number("/proc/self", "status", "\nFDSize:");
    const char *found = count > 0 ? NULL : "it can't find out which files it has open";
    for (int descriptor = TEMPLATE_PLAN + 1; !found && descriptor < count; descriptor++) {
        if (descriptor != own && fcntl(descriptor, F_GETFD) >= 0) found = review_descriptor(descriptor, open);
    }
    return found;
}

static const char *review_mappings(void) {
    FILE *lines = fopen("/proc/self/smaps", "re");
    if (!lines) return because("it can't list its memory (%s)", strerror(errno));
    const char *found = NULL;
    for (char line[PATH_MAX + 128], name[sizeof line]; !found && fgets(line, sizeof line, lines);) {
        if (!isupper(*line) && sscanf(line, "%*s %*s %*s %*s %*s %[^\n]", name) != 1) *name = 0;
        // The flags mean shared, and able to be made writable.
        if (strncmp(line, "VmFlags:", 8) == 0 && strstr(line, " sh ") && strstr(line, " mw ")) {
            found = because("its set-up leaves shared memory mapped (%.1000s), which every fork could write", name);
        }
    }
    fclose(lines);
    return found;
}

const char *bulkhead_review_leftovers(struct open_files *open, int own) {
    const char *found = review_descriptors(open, own);
    return found ? found : review_mappings();
}

int bulkhead_reopen_files(const struct open_files *open) {
    for (const struct open_file *file = open->files; file < open->files + open->count; file++) {
        int copy = open_again(file);
        if (copy < 0 || dup3(copy, file->descriptor, file->closes_on_exec ? O_CLOEXEC : 0) < 0) return -1;
        if (file->offset > 0) lseek(copy, file->offset, SEEK_SET);
        close(copy);
    }
    return 0;
}
