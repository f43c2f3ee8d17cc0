#define _GNU_SOURCE
#include "temporary_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "files.h"
#include "system_calls.h"

#define PREFIX BULKHEAD_TEMPORARY_PREFIX

enum { DEEPEST = 32 };

static bool is_writable_disk(const char *path) {
    struct statfs system;
    return statfs(path, &system) == 0 && system.f_type != TMPFS_MAGIC && access(path, W_OK) == 0;
}

const char *bulkhead_temporary_parent(void) {
    const char *chosen = getenv("TMPDIR");
    if (chosen && *chosen == '/') return chosen;
    return !is_writable_disk("/tmp") && is_writable_disk("/var/tmp") ? "/var/tmp" : "/tmp";
}

struct removal {
    int top;
    unsigned long moved;
    bool lacks_descriptors;
};

static void remove_entry(struct removal *removal, int parent, const char *name, int depth);

static void empty(struct removal *removal, DIR *entries, int depth) {
    for (struct dirent *entry; (entry = readdir(entries));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        remove_entry(removal, dirfd(entries), entry->d_name, depth + 1);
    }
}

static void remove_entry(struct removal *removal, int parent, const char *name, int depth) {
    if (unlinkat(parent, name, 0) == 0 || unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT) return;
    fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
    if (depth == DEEPEST) {
        // Each level takes a descriptor, so the rest goes to the top for another pass.
        char other[32];
        snprintf(other, sizeof other, ".deep-%lu", removal->moved);
        if (renameat(parent, name, removal->top, other) == 0) removal->moved++;
        return;
    }
    DIR *entries = bulkhead_open_folder(parent, name);
    removal->lacks_descriptors |= !entries && errno == EMFILE;
    if (!entries) return;
    if (depth == 0) removal->top = dirfd(entries);
    unsigned long moved;
    do {
        moved = removal->moved;
        rewinddir(entries);
        empty(removal, entries, depth);
    } while (depth == 0 && removal->moved > moved);
    closedir(entries);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static void *remove_with_own_table(void *path) {
    enum { RANGE_UNSHARE = 1 << 1 };
    if (syscall(SYS_close_range, 3, ~0U, RANGE_UNSHARE) == 0) remove_entry(&(struct removal){0}, AT_FDCWD, path, 0);
    return NULL;
}

void bulkhead_remove_tree(const char *path) {
    struct removal removal = {0};
    remove_entry(&removal, AT_FDCWD, path, 0);
    if (!removal.lacks_descriptors) return;
    // A launch that has failed for want of descriptors has to clear up too.
    pthread_t thread;
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&thread, NULL, remove_with_own_table, (void *)path);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!error) pthread_join(thread, NULL);
}

/// Returns -1 and sets errno, to EWOULDBLOCK or ENOENT if another has the lock or has removed the folder.
static int lock_folder(const char *path) {
    struct stat status;
    int folder = bulkhead_off_standard(open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (folder < 0) return -1;
    int error = flock(folder, LOCK_EX | LOCK_NB) < 0 || fstat(folder, &status) < 0 ? errno : status.st_nlink == 0 ? ENOENT : 0;
    if (!error) return folder;
    close(folder);
    return errno = error, -1;
}

char *bulkhead_temporary_folder_make(const char *family, int *lock) {
    while (true) {
        char *path;
        if (asprintf(&path, "%s/" PREFIX "%sXXXXXX", bulkhead_temporary_parent(), family) < 0) return NULL;
        bool is_made = mkdtemp(path);
        // Until it is locked, another launcher may take it for abandoned.
        *lock = is_made ? lock_folder(path) : -1;
        if (*lock >= 0 && mkdirat(*lock, &BULKHEAD_TEMPORARY_HOME[1], 0700) == 0) return path;
        int error = errno;
        if (is_made) bulkhead_remove_tree(path);
        if (*lock >= 0) close(*lock);
        free(path);
        if (!is_made || (error != EWOULDBLOCK && error != ENOENT)) return errno = error, NULL;
    }
}

void bulkhead_remove_abandoned_folders(void) {
    const char *parent = bulkhead_temporary_parent();
    DIR *entries = opendir(parent);
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        char *path;
        struct stat status;
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0 || asprintf(&path, "%s/%s", parent, entry->d_name) < 0) continue;
        int lock = lstat(path, &status) == 0 && status.st_uid == geteuid() ? lock_folder(path) : -1;
        if (lock >= 0) {
            bulkhead_remove_tree(path);
            close(lock);
        }
        free(path);
    }
    if (entries) closedir(entries);
}
