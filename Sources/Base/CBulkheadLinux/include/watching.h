// Notices that a rule's path has come to lead to another file. A rule and a mount are each for the file that was there
// at the launch, so only a new helper can have the new one. Paths are as `bulkhead_confinement_allow` takes them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// What a path leads to.
struct bulkhead_mark {
    /// False if that couldn't be found out, or has no lasting identity.
    bool is_known;
    bool is_folder, is_removed;
    /// Both are 0 for nothing.
    uint64_t device, inode;
    /// In nanoseconds: when its contents last changed, and when anything about it did.
    int64_t written, changed;
};

struct bulkhead_mark bulkhead_mark_of(const char *_Nonnull path, bool follow);

bool bulkhead_is_other_file(struct bulkhead_mark before, struct bulkhead_mark now);

/// Has inotify tell of what could make the path lead elsewhere, and of little else. It calls `note` with each watch.
/// After any event it must be called again, since the way may have changed.
void bulkhead_watch_path(int inotify, const char *_Nonnull path,
                         void (*_Nonnull note)(int watch, void *_Nonnull context), void *_Nonnull context);
