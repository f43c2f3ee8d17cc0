// Finds the file that a helper means by a path, and whether that file is the helper's to change.
//
// Only the second step has to be right for safety: it judges an open file, however that was come by.
// It goes by the file's mount and its place in that mount, so a link or /proc/self/fd makes no difference.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "gate.h"

enum { MOST_LINKS = 40 };

/// `mount` is 0 if nothing is known.
struct place {
    uint64_t mount;
    dev_t device;
    ino_t inode;
};

static struct place place_of(int file) {
    struct statx status;
    if (statx(file, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) < 0 || !(status.stx_mask & STATX_MNT_ID)) {
        return (struct place){0};
    }
    return (struct place){status.stx_mnt_id, makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino};
}

static bool is_same_place(struct place one, struct place other) {
    return one.mount == other.mount && one.device == other.device && one.inode == other.inode;
}

/// Opens where a path starts, and takes that part off it. glibc names an open file as /proc/self/fd/N.
static int open_start(int process, int folder, char **path) {
    int length = 0;
    char name[32];
    if (sscanf(*path, "/proc/self/fd/%9d%n", &folder, &length) == 1 && strchr("/", (*path)[length])) {
        *path += length;
    } else if (**path == '/') {
        return openat(process, "root", O_PATH | O_CLOEXEC);
    }
    snprintf(name, sizeof name, "fd/%d", folder);
    return openat(process, folder == AT_FDCWD ? "cwd" : name, O_PATH | O_CLOEXEC);
}

/// Returns 0 or an error number. Either way, `current` is the last file that was reached, or -1.
///
/// The kernel would follow links from the launcher's root. Its `openat2` could be told otherwise, but a hardened unit
/// forbids that call.
static int walk(int process, int folder, const char *path, bool follow, int *current) {
    char rest[2 * PATH_MAX], target[PATH_MAX], *name = rest;
    snprintf(rest, sizeof rest, "%s", path);
    int root = openat(process, "root", O_PATH | O_CLOEXEC);
    struct place top = place_of(root);
    if (root >= 0) close(root);
    if ((*current = open_start(process, folder, &name)) < 0) return EBADF;
    for (int links = 0; *(name += strspn(name, "/"));) {
        char *next = name + strcspn(name, "/"), after = *next;
        *next = 0;
        bool stays = strcmp(name, "..") == 0 && is_same_place(place_of(*current), top);
        int file = openat(*current, stays ? "." : name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (file < 0) return errno;
        *next = after;
        name = next;
        ssize_t length = follow || after ? readlinkat(file, "", target, sizeof target) : -1;
        if (length > 0) {
            close(file);
            if (++links > MOST_LINKS || (size_t)length + strlen(next) >= sizeof rest) return ELOOP;
            memmove(rest + length, next, strlen(next) + 1);
            name = memcpy(rest, target, (size_t)length);
            if (*name != '/') continue;
            if ((file = open_start(process, AT_FDCWD, &name)) < 0) return ENOENT;
        }
        close(*current);
        *current = file;
    }
    return 0;
}

int bulkhead_gate_find(const struct gate *gate, int process, int folder, const char *path, bool follow) {
    int file, error = walk(process, folder, path, follow, &file);
    if (!error) return file;
    if (file < 0) return -error;
    // The launcher may see more than the helper can, so it says what is missing only from the helper's own folders.
    if (!bulkhead_gate_writable_path_of(gate, process, file)) error = EPERM;
    close(file);
    return -error;
}

int bulkhead_gate_find_parent(const struct question *question, const struct named_path *named, const char **name) {
    char parent[PATH_MAX];
    size_t length = strlen(named->text);
    while (length > 0 && named->text[length - 1] == '/') length--;
    while (length > 0 && named->text[length - 1] != '/') length--;
    *name = named->text + length;
    if (!**name || **name == '/') return -ENOENT;
    snprintf(parent, sizeof parent, "%.*s", (int)length, named->text);
    return bulkhead_gate_find(question->gate, question->asker, named->folder, parent, true);
}

/// A name alone would not do, since a handed file in the machine's /tmp has one like those in the helper's own.
static bool is_on(const struct writable_path *writable, int process, uint64_t mount, const char *name) {
    char top[PATH_MAX];
    int file, error = walk(process, AT_FDCWD, writable->path, true, &file);
    bool is_found = !error && is_same_place(place_of(file), (struct place){mount, writable->device, writable->inode}) &&
                    bulkhead_name_of(file, top);
    if (file >= 0) close(file);
    if (!is_found) return false;
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    return strncmp(name, top, length) == 0 && strchr("/", name[length]);
}

const struct writable_path *bulkhead_gate_writable_path_of(const struct gate *gate, int process, int file) {
    char name[PATH_MAX];
    uint64_t mount = place_of(file).mount;
    if (!mount || !bulkhead_name_of(file, name)) return NULL;
    const struct writable_path *found = NULL;
    for (const struct writable_path *writable = gate->holdings.writable_paths; writable; writable = writable->next) {
        // The temporary folders may lie within a granted one.
        if ((!found || writable->temporary_path) && is_on(writable, process, mount, name)) found = writable;
    }
    return found;
}

// Neither a link nor a rename crosses from one mount to another.
bool bulkhead_gate_may_be_brought(const struct gate *gate, int process, int file) {
    for (const struct writable_path *writable = gate->holdings.writable_paths; writable; writable = writable->next) {
        if (writable->temporary_path || writable->is_fenced) continue;
        int top, error = walk(process, AT_FDCWD, writable->path, true, &top);
        struct place place = error ? (struct place){0} : place_of(top);
        if (top >= 0) close(top);
        // The helper may have hidden the way there.
        bool is_found = place.device == writable->device && place.inode == writable->inode;
        if (is_found ? place.mount == place_of(file).mount : writable->device == place_of(file).device) return true;
    }
    return false;
}
