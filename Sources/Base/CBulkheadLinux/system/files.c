#define _GNU_SOURCE
#include "files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "system_calls.h"
#include "unsanitized.h"

DIR *bulkhead_open_folder(int parent, const char *name) {
    int folder = bulkhead_off_standard(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    DIR *entries = folder < 0 ? NULL : fdopendir(folder);
    if (folder >= 0 && !entries) close(folder);
    return entries;
}

bool bulkhead_read_start(int folder, const char *path, char *text, size_t size) {
    int file = openat(folder, path, O_RDONLY | O_CLOEXEC);
    size_t count = 0;
    for (ssize_t added; file >= 0 && (added = read(file, text + count, size - 1 - count)) > 0;) count += (size_t)added;
    bulkhead_close(&file);
    text[count] = '\0';
    return count > 0;
}

struct descriptor_path bulkhead_path_of(int descriptor) {
    struct descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/thread-self/fd/%d", descriptor);
    return path;
}

bool bulkhead_name_of(int file, char name[PATH_MAX]) {
    ssize_t length = readlink(bulkhead_path_of(file).text, name, PATH_MAX);
    if (length <= 0 || length == PATH_MAX) return false;
    name[length] = 0;
    return true;
}

BULKHEAD_BEGIN_UNSANITIZED

long bulkhead_write_file(int folder, const char *path, const char *text) {
    int file = raw_open(folder, path, O_WRONLY);
    if (file < 0) return -1;
    long result = syscall(SYS_write, file, text, strlen(text));
    int error = errno;
    raw_close(file);
    errno = error;
    return result;
}

int bulkhead_lower_limit(int resource, uint64_t soft, uint64_t hard) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0) return -1;
    if (soft < limit.rlim_cur) limit.rlim_cur = soft;
    if (hard < limit.rlim_max) limit.rlim_max = hard;
    return setrlimit(resource, &limit);
}

void bulkhead_close_all_but(const int *kept, size_t count) {
    for (unsigned first = 0;;) {
        unsigned next = ~0U;
        for (size_t index = 0; index < count; index++) {
            if ((unsigned)kept[index] >= first && (unsigned)kept[index] < next) next = (unsigned)kept[index];
        }
        if (first < next && syscall(SYS_close_range, first, next - 1, 0) < 0) {
            struct rlimit open_files = {0};
            getrlimit(RLIMIT_NOFILE, &open_files);
            for (unsigned stray = first; stray < next && stray < open_files.rlim_cur; stray++) raw_close(stray);
        }
        if (next == ~0U) return;
        first = next + 1;
    }
}

BULKHEAD_END_UNSANITIZED
