// A helper's private folder on disk. Its launcher removes it when the helper ends. If the launcher is killed, its
// sweeper does. If both are, as at a power cut, the user's next launcher does, on finding it unlocked.
#pragma once

/// The folder, within one of these, that is the helper's HOME, TMPDIR and working directory.
#define BULKHEAD_TEMPORARY_HOME "/home"

#define BULKHEAD_TEMPORARY_PREFIX "bulkhead-helper-"

/// TMPDIR if that is set, and otherwise /tmp, or /var/tmp where /tmp is in memory.
const char *_Nonnull bulkhead_temporary_parent(void);

/// Returns the path of a new folder, for the caller to free, and sets `lock` to a descriptor that must stay open for as
/// long as the folder is wanted. Its name has `family` after the prefix. On failure it returns null and sets errno.
char *_Nullable bulkhead_temporary_folder_make(const char *_Nonnull family, int *_Nonnull lock);

/// Starts a process that waits for this one to end, and then removes the folders whose paths start with `start`.
void bulkhead_start_sweeper(const char *_Nonnull start);

void bulkhead_remove_abandoned_folders(void);

/// Removes as much of a tree as it can. It follows no link, even one that is swapped in meanwhile, since the tree may
/// be a hostile helper's.
void bulkhead_remove_tree(const char *_Nonnull path);
