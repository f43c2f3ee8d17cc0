#define _GNU_SOURCE
#include "view.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../system/proc.h"
#include "../system/unsanitized.h"

enum step_kind { FOLDER, LINK, BARRED, REPLACED, READ_ONLY, WRITABLE };
enum { MOST_LINKS = 40, MOST_REPLACED = 2 };

struct view_step {
    enum step_kind kind;
    /// With no link in it, and no slash at its start. The root's is empty.
    char *path;
    /// A link's text, or the folder that replaces this one.
    char *target;
    bool is_folder;
    dev_t device;
    ino_t inode;
};

// Planning, in the launcher.

static struct view_step *append(struct view *view, enum step_kind kind, const char *path, const char *target) {
    struct view_step *steps = realloc(view->steps, (view->count + 1) * sizeof *steps);
    if (!steps) return NULL;
    view->steps = steps;
    struct view_step *step = &steps[view->count++];
    *step = (struct view_step){.kind = kind, .path = strdup(path), .target = strdup(target)};
    return step->path && step->target ? step : NULL;
}

static const struct view_step *find_waypoint(const struct view *view, const char *path) {
    for (const struct view_step *step = view->steps; step < view->steps + view->count; step++) {
        if (step->kind <= LINK && strcmp(step->path, path) == 0) return step;
    }
    return NULL;
}

static bool is_within(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return length == 0 || (strncmp(path, folder, length) == 0 && (path[length] == 0 || path[length] == '/'));
}

/// Follows a path as the kernel would, and records each folder and link on the way. Returns 1 with the place that it
/// came to in `real`, or 0 if it came to none.
static int walk(struct view *view, const char *path, char real[PATH_MAX]) {
    char rest[2 * PATH_MAX], target[PATH_MAX];
    size_t length = 0;
    if (snprintf(rest, sizeof rest, "%s", path) >= PATH_MAX) return 0;
    real[0] = 0;
    char *name = rest;
    for (int links = 0; *(name += strspn(name, "/"));) {
        size_t size = strcspn(name, "/"), parent = length;
        char *next = name + size;
        if (size <= 2 && strspn(name, ".") == size) {
            while (size == 2 && length > 0 && real[--length] != '/') {}
            real[length] = 0;
            name = next;
            continue;
        }
        length += (size_t)snprintf(real + length, PATH_MAX - length, "/%.*s", (int)size, name);
        // The helper has a /proc of its own.
        if (length >= PATH_MAX || strcmp(real, "/proc") == 0) return 0;
        const struct view_step *step = find_waypoint(view, real + 1);
        if (!step) {
            ssize_t count = readlink(real, target, sizeof target - 1);
            if (count < 0 && errno != EINVAL) return errno == ENOMEM ? -1 : 0;
            if (count < 0 && !next[strspn(next, "/")]) return 1;
            target[count < 0 ? 0 : count] = 0;
            if (!(step = append(view, count < 0 ? FOLDER : LINK, real + 1, target))) return -1;
        }
        name = next;
        if (step->kind == FOLDER) continue;
        size_t prefix = strlen(step->target), tail = strlen(next) + 1;
        if (++links > MOST_LINKS || prefix + tail > sizeof rest) return 0;
        memmove(rest + prefix, next, tail);
        name = memcpy(rest, step->target, prefix);
        real[length = *name == '/' ? 0 : parent] = 0;
    }
    return 1;
}

int bulkhead_view_start(struct view *view, bool is_strict) {
    static const char *const links[][2] = {
        {"dev/fd", "/proc/self/fd"},
        {"dev/stdin", "/proc/self/fd/0"},
        {"dev/stdout", "/proc/self/fd/1"},
        {"dev/stderr", "/proc/self/fd/2"},
    };
    *view = (struct view){.is_strict = is_strict, .covered = bulkhead_proc_private_entries()};
    if (!view->covered && errno != ENOENT) return -1;
    if (!append(view, FOLDER, "proc", "") || !append(view, FOLDER, "dev", "")) return -1;
    for (size_t index = 0; index < sizeof links / sizeof *links; index++) {
        if (!append(view, LINK, links[index][0], links[index][1])) return -1;
    }
    // What is granted under /usr is often asked for by these names.
    char real[PATH_MAX];
    return walk(view, "/bin", real) < 0 || walk(view, "/lib", real) < 0 || walk(view, "/lib64", real) < 0 ? -1 : 0;
}

int bulkhead_view_add(struct view *view, const char *path, const struct stat *status, bool writable) {
    char real[PATH_MAX];
    int found = walk(view, path, real);
    if (found <= 0) return found;
    struct view_step *step = append(view, writable ? WRITABLE : READ_ONLY, real + (*real == '/'), "");
    if (!step) return -1;
    step->is_folder = S_ISDIR(status->st_mode);
    step->device = status->st_dev;
    step->inode = status->st_ino;
    return 0;
}

int bulkhead_view_add_link(struct view *view, const char *path) {
    char folder[PATH_MAX], real[PATH_MAX], target[PATH_MAX];
    const char *name = strrchr(path, '/');
    ssize_t count = readlink(path, target, sizeof target - 1);
    if (!name || count < 0) return 0;
    target[count] = 0;
    // The dot makes the folder a step on the way, and so has it recorded.
    if (snprintf(folder, sizeof folder, "%.*s/.", (int)(name - path), path) >= PATH_MAX) return 0;
    int found = walk(view, folder, real);
    if (found <= 0) return found;
    if (strlen(real) + strlen(name) >= PATH_MAX || find_waypoint(view, strcat(real, name) + 1)) return 0;
    return append(view, LINK, real + 1, target) ? 0 : -1;
}

int bulkhead_view_replace(struct view *view, const char *place, const char *folder) {
    char real[PATH_MAX];
    // The place may be a link, as from /tmp to /var/tmp.
    int found = walk(view, place, real);
    if (found < 0) return -1;
    struct view_step *step = append(view, REPLACED, (found && *real ? real : place) + 1, folder);
    if (step) step->is_folder = true;
    return step ? 0 : -1;
}

int bulkhead_view_bar(struct view *view, const char *path) {
    // The walk ends at the first step that is missing, which is the one to bar.
    char real[PATH_MAX];
    int found = walk(view, path, real);
    if (found != 0) return found < 0 ? -1 : 0;
    struct view_step *step = append(view, BARRED, real + 1, "");
    if (step) step->is_folder = true;
    return step ? 0 : -1;
}

bool bulkhead_visit_way(const char *path, char *real, void (*visit)(const char *, bool, void *), void *context) {
    struct view way = {0};
    real[0] = 0;
    int found = walk(&way, path, real);
    for (const struct view_step *step = way.steps; visit && found >= 0 && step < way.steps + way.count; step++) {
        char place[PATH_MAX];
        snprintf(place, sizeof place, "/%s", step->path);
        visit(place, step->kind == LINK, context);
    }
    bulkhead_view_free(&way);
    return found > 0;
}

void bulkhead_view_free(struct view *view) {
    for (size_t index = 0; index < view->count; index++) {
        free(view->steps[index].path);
        free(view->steps[index].target);
    }
    free(view->steps);
}

// Mounting, in the new process.

#define TRY(call, result)                                 \
    do {                                                  \
        if ((result) < 0) return *failed_call = call, -1; \
    } while (0)

static int new_mount(const char *type, const char *option, const char *value, unsigned attributes) {
    int system = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    if (system < 0 || syscall(SYS_fsconfig, system, FSCONFIG_SET_STRING, option, value, 0) < 0 ||
        syscall(SYS_fsconfig, system, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0) {
        return -1;
    }
    attributes |= MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC;
    return (int)syscall(SYS_fsmount, system, FSMOUNT_CLOEXEC, attributes);
}

// It shows a process only to one that could trace it, and so hides the namespace's first process from the helper.
int bulkhead_mount_proc(void) {
    // In a user namespace, it must keep access times as the machine's does. WSL's has noatime.
    struct statfs outer;
    long flags = syscall(SYS_statfs, "/proc", &outer) < 0 ? ST_RELATIME : outer.f_flags;
    unsigned times = flags & ST_NOATIME ? MOUNT_ATTR_NOATIME : flags & ST_RELATIME ? MOUNT_ATTR_RELATIME : MOUNT_ATTR_STRICTATIME;
    return new_mount("proc", "hidepid", "ptraceable", times | (flags & ST_NODIRATIME ? MOUNT_ATTR_NODIRATIME : 0));
}

static long attach(int tree, int folder, const char *path) {
    return syscall(SYS_move_mount, tree, "", folder, path, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

static long make_read_only(int root, int flags) {
    struct mount_attr change = {.attr_set = MOUNT_ATTR_RDONLY};
    return syscall(SYS_mount_setattr, root, "", AT_EMPTY_PATH | flags, &change, sizeof change);
}

static bool is_covered(const struct view *view, const struct view_step *step) {
    for (const struct view_step *other = view->steps; other < view->steps + view->count; other++) {
        if (other->kind < step->kind || (other >= step && !other->is_folder)) continue;
        if (!is_within(step->path, other->path)) continue;
        if (other < step || other->kind > step->kind || strcmp(other->path, step->path) != 0) return true;
    }
    return false;
}

static bool is_granted(const struct view *view, const char *path) {
    for (const struct view_step *step = view->steps; step < view->steps + view->count; step++) {
        if (step->kind >= READ_ONLY && is_within(path, step->path)) return true;
    }
    return false;
}

/// All of it is made before any granted path is mounted, so that nothing is ever created in one.
static long make_place(int root, const struct view_step *step) {
    if (!*step->path) return 0;
    long result = step->kind == LINK                        ? symlinkat(step->target, root, step->path)
                  : step->kind == FOLDER || step->is_folder ? mkdirat(root, step->path, 0755)
                                                            : mknodat(root, step->path, S_IFREG | 0644, 0);
    return result < 0 && errno == EEXIST ? 0 : result;
}

static bool is_at(int folder, const char *path, const struct stat *file) {
    struct stat now;
    return syscall(SYS_newfstatat, folder, path, &now, AT_SYMLINK_NOFOLLOW) == 0 && now.st_dev == file->st_dev &&
           now.st_ino == file->st_ino;
}

/// `trees` gets their mounts, with -1 after the last.
static int replace_folders(const struct view *view, int root, int trees[MOST_REPLACED + 1], const char **failed_call) {
    int count = 0;
    for (const struct view_step *step = view->steps; step < view->steps + view->count && count < MOST_REPLACED; step++) {
        if (step->kind != REPLACED) continue;
        TRY("open_tree", trees[count] = (int)syscall(SYS_open_tree, AT_FDCWD, step->target, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
        TRY("move_mount", attach(trees[count++], root, step->path));
    }
    trees[count] = -1;
    return 0;
}

static int make_places(const struct view *view, int root, const char **failed_call) {
    for (const struct view_step *step = view->steps; step < view->steps + view->count; step++) {
        TRY("mkdir", make_place(root, step));
    }
    return 0;
}

/// A path that is gone, or that a process with no privilege can't reach, is left out.
static int bind_all(const struct view *view, enum step_kind kind, int outside, int *root, const char **failed_call,
                    bool *is_unsupported) {
    for (const struct view_step *step = view->steps; step < view->steps + view->count; step++) {
        if (step->kind != kind || is_covered(view, step)) continue;
        const unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;
        int tree = (int)syscall(SYS_open_tree, outside, step->path, flags);
        if (tree < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == ELOOP)) continue;
        TRY("open_tree", tree);
        struct stat now;
        TRY("fstat", syscall(SYS_fstat, tree, &now));
        bool is_same = view->is_strict ? now.st_dev == step->device && now.st_ino == step->inode
                                       : S_ISDIR(now.st_mode) == step->is_folder && !S_ISLNK(now.st_mode);
        if (is_same && attach(tree, *root, step->path) < 0) {
            if (errno != ENOENT) TRY("move_mount", -1);
            // The kernel mounts nothing that has been removed, though an older bind mount may still show it. Then no
            // view can have it.
            *is_unsupported = is_at(outside, step->path, &now);
            if (*is_unsupported) TRY("move_mount of a granted bind mount whose source is gone", -1);
        }
        if (is_same && !*step->path) *root = tree; else raw_close(tree);
    }
    return 0;
}

/// An empty folder and an empty file that nobody may open. They lie where /proc will hide them.
struct covers {
    int folder, file;
};

static int make_covers(int root, struct covers *covers, const char **failed_call) {
    TRY("mkdir", mkdirat(root, "proc/folder", 0));
    TRY("mknod", mknodat(root, "proc/file", S_IFREG, 0));
    TRY("open", covers->folder = raw_open(root, "proc/folder", O_PATH));
    TRY("open", covers->file = raw_open(root, "proc/file", O_PATH));
    return 0;
}

static int cover(struct covers covers, bool is_folder, int folder, const char *path, const char **failed_call) {
    int tree;
    TRY("open_tree", tree = (int)syscall(SYS_open_tree, is_folder ? covers.folder : covers.file, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH));
    if (attach(tree, folder, path) < 0 && errno != ENOENT) TRY("move_mount", -1);
    raw_close(tree);
    return 0;
}

/// A granted folder shows what is really there, so a path within one needs no bar.
static int cover_all(const struct view *view, struct covers covers, int root, int proc, const char **failed_call) {
    for (const struct view_step *step = view->steps; step < view->steps + view->count; step++) {
        if (step->kind == BARRED && !is_granted(view, step->path) && cover(covers, true, root, step->path, failed_call) < 0) return -1;
    }
    for (const struct proc_entry *entry = view->covered; entry && *entry->name; entry++) {
        if (cover(covers, entry->is_folder, proc, entry->name, failed_call) < 0) return -1;
    }
    return 0;
}

int bulkhead_view_enter(const struct view *view, const char **failed_call, bool *is_unsupported) {
    *is_unsupported = true;
    int outside, root, proc;
    TRY("open /", outside = raw_open(AT_FDCWD, "/", O_PATH));
    TRY("mount tmpfs", root = new_mount("tmpfs", "mode", "755", 0));
    TRY("mount proc", proc = bulkhead_mount_proc());
    TRY("mount_setattr", make_read_only(proc, 0));
    TRY("move_mount", attach(root, outside, ""));

    *is_unsupported = false;
    int replaced[MOST_REPLACED + 1];
    if (make_places(view, root, failed_call) < 0 || replace_folders(view, root, replaced, failed_call) < 0) return -1;
    // The folders that were replaced have hidden the places within them.
    if (*replaced >= 0 && make_places(view, root, failed_call) < 0) return -1;
    struct covers covers;
    if (make_covers(root, &covers, failed_call) < 0) return -1;
    // A grant of the whole root puts that in place of this one.
    TRY("mount_setattr", make_read_only(root, 0));
    if (bind_all(view, READ_ONLY, outside, &root, failed_call, is_unsupported) < 0) return -1;
    TRY("mount_setattr", make_read_only(root, AT_RECURSIVE));
    for (const int *tree = replaced; *tree >= 0; tree++) {
        struct mount_attr change = {.attr_clr = MOUNT_ATTR_RDONLY};
        TRY("mount_setattr", syscall(SYS_mount_setattr, *tree, "", AT_EMPTY_PATH, &change, sizeof change));
    }
    if (bind_all(view, WRITABLE, outside, &root, failed_call, is_unsupported) < 0) return -1;
    TRY("move_mount", attach(proc, root, "proc"));
    if (cover_all(view, covers, root, proc, failed_call) < 0) return -1;

    // Unmounting the old root would wait for the kernel's grace period. Only a capability could get back to it.
    *is_unsupported = true;
    TRY("fchdir", fchdir(root));
    TRY("chroot", chroot("."));
    return 0;
}
