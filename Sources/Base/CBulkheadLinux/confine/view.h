// The file system as a helper with a mount namespace sees it: the paths that it may use, where they really are, and
// the folders and links that lead to them.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

struct view {
    struct view_step *steps;
    size_t count;
    /// Whether to leave out a path that has come to lead to another file, as there is no Landlock to deny that one.
    bool is_strict;
    /// What is covered up in its /proc, or null for nothing.
    const struct proc_entry *covered;
};

/// These six return -1 and set errno on failure.
int bulkhead_view_start(struct view *view, bool is_strict);
/// `status` is that of the file that the path is meant to lead to.
int bulkhead_view_add(struct view *view, const char *path, const struct stat *status, bool writable);
/// Shows a symbolic link, and nothing of where it leads. Any other kind of file is skipped.
int bulkhead_view_add_link(struct view *view, const char *path);
/// Shows a new, empty folder, writable, at a place such as /tmp. What is granted beneath that place is shown within it.
int bulkhead_view_replace(struct view *view, const char *place, const char *folder);
/// Keeps the helper from making anything at a path that doesn't exist, beneath a folder that is replaced.
int bulkhead_view_bar(struct view *view, const char *path);
/// For a new process that has mount and PID namespaces of its own: makes the view its root. It allocates nothing.
/// `failed_call` is set on failure, and `is_unsupported` if no view at all can be made here.
int bulkhead_view_enter(const struct view *view, const char **failed_call, bool *is_unsupported);

/// Returns a detached, writable /proc of the caller's PID namespace, or -1.
int bulkhead_mount_proc(void);

/// Calls any `visit` with each folder and link that a path leads through. Returns whether it leads to something. `real`, of
/// PATH_MAX bytes, gets that place, or else the first that is missing.
bool bulkhead_visit_way(const char *path, char *real, void (*visit)(const char *place, bool is_link, void *context),
                        void *context);

void bulkhead_view_free(struct view *view);
