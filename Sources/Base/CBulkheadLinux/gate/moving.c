// Before Linux 5.19, Landlock refuses to move a file from one folder to another. So the gate makes that move, within one
// writable path, where a file has the same rights in any folder.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gate.h"

/// The launcher may be root, with all the privileges that the helper lacks.
static bool may_change(const struct statx *folder) {
    return folder->stx_uid == geteuid() && (folder->stx_mode & (S_IWUSR | S_IXUSR)) == (S_IWUSR | S_IXUSR);
}

/// Whether the helper could add or remove this name, and take what it names to another folder.
static bool is_movable(int folder, const char *name) {
    struct statx parent, file;
    if (statx(folder, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &parent) < 0 || !may_change(&parent)) return false;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &file) < 0) return errno == ENOENT;
    // The kernel protects a mount point only from the processes in its own namespace.
    return !(file.stx_attributes & STATX_ATTR_MOUNT_ROOT) && (!S_ISDIR(file.stx_mode) || may_change(&file));
}

long bulkhead_gate_move(const struct question *question, const struct named_path *old, const struct named_path *new, unsigned flags) {
    const char *old_name, *new_name;
    int from = bulkhead_gate_find_parent(question, old, &old_name), to = bulkhead_gate_find_parent(question, new, &new_name);
    const struct writable_path *writable = from < 0 || to < 0 ? NULL : bulkhead_gate_writable_path_of(question->gate, question->asker, from);
    bool is_allowed = writable && writable == bulkhead_gate_writable_path_of(question->gate, question->asker, to) &&
                      !(flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE)) && is_movable(from, old_name) && is_movable(to, new_name);
    long result = !is_allowed ? GO_AHEAD : renameat2(from, old_name, to, new_name, flags) < 0 ? -errno : 0;
    if (from >= 0) close(from);
    if (to >= 0) close(to);
    return result;
}
