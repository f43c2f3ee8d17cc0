#define _GNU_SOURCE
#include "watching.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "layers.h"

static int64_t nanoseconds(struct timespec time) { return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec); }

struct bulkhead_mark bulkhead_mark_of(const char *path, bool follow) {
    int file = bulkhead_open_rule_path(path, follow);
    if (file < 0) {
        return (struct bulkhead_mark){.is_known = errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == ELOOP};
    }
    struct stat status = {0};
    struct statfs system;
    // /proc numbers a file anew each time that it has forgotten it.
    bool is_known = fstat(file, &status) == 0 && fstatfs(file, &system) == 0 && system.f_type != PROC_SUPER_MAGIC;
    close(file);
    return (struct bulkhead_mark){
        .is_known = is_known,
        .is_folder = S_ISDIR(status.st_mode),
        .is_removed = status.st_nlink == 0,
        .device = status.st_dev,
        .inode = status.st_ino,
        .written = nanoseconds(status.st_mtim),
        .changed = nanoseconds(status.st_ctim),
    };
}

bool bulkhead_is_other_file(struct bulkhead_mark before, struct bulkhead_mark now) {
    return before.is_known && now.is_known && (before.device != now.device || before.inode != now.inode);
}

struct watcher {
    int inotify;
    void (*note)(int, void *);
    void *context;
};

static bool add(const struct watcher *watcher, const char *place, uint32_t events) {
    int watch = inotify_add_watch(watcher->inotify, *place ? place : "/", events | IN_MASK_ADD | IN_DONT_FOLLOW);
    if (watch >= 0) watcher->note(watch, watcher->context);
    return watch >= 0;
}

/// A file that loses its name says so itself, as a change to its count of links. That spares watching its folder, which
/// may be a busy one. A folder says nothing until its last user has let go.
static void watch_place(const struct watcher *watcher, const char *place, bool is_file) {
    if (is_file && add(watcher, place, IN_MOVE_SELF | IN_ATTRIB)) return;
    const char *name = strrchr(place, '/');
    char folder[PATH_MAX] = {0};
    if (name) add(watcher, memcpy(folder, place, (size_t)(name - place)), IN_CREATE | IN_DELETE | IN_MOVE);
}

static void watch_waypoint(const char *place, bool is_link, void *watcher) {
    if (is_link) watch_place(watcher, place, true); else add(watcher, place, IN_MOVE_SELF | IN_DELETE_SELF);
}

void bulkhead_watch_path(int inotify, const char *path, void (*note)(int, void *), void *context) {
    struct watcher watcher = {inotify, note, context};
    char real[PATH_MAX];
    struct stat status;
    bool is_found = bulkhead_visit_way(path, real, watch_waypoint, &watcher);
    watch_place(&watcher, real, is_found && lstat(real, &status) == 0 && !S_ISDIR(status.st_mode));
}
