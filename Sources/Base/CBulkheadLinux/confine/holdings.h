// What a confinement grants that the gate has to know of.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/// A file or folder that the helper may write.
struct writable_path {
    struct writable_path *next;
    dev_t device;
    ino_t inode;
    /// Where the launcher finds it, if it is one of the helper's temporary folders. Otherwise it is null.
    char *temporary_path;
    /// Whether Landlock keeps its files from being linked or moved into a temporary folder. It does where that would add
    /// a right, and the right that those folders add is that of running a file.
    bool is_fenced;
    /// For a private /tmp or /dev/shm: whether the gate opens files for writing there, because Landlock doesn't allow it.
    bool is_guarded;
    /// For a temporary folder: whether the helper finds it where the launcher does.
    bool is_in_place;
    /// For a temporary folder: whether its files take memory, and not disk.
    bool is_in_memory;
    /// For a temporary folder: the most that its file system has had free.
    uint64_t free_bytes, free_files;
    /// Where the helper finds it.
    char path[];
};

struct holdings {
    struct writable_path *writable_paths;
    char **sockets;
    size_t socket_count;
};

/// These three return -1 if there is no memory.
int bulkhead_holdings_add(struct holdings *holdings, const char *path, const char *temporary_path, const struct stat *status, bool is_fenced);
int bulkhead_holdings_add_socket(struct holdings *holdings, const char *path);
/// It leaves out the temporary folders. The caller frees `copy` whatever the result.
int bulkhead_holdings_copy_granted(struct holdings *copy, const struct holdings *holdings);

/// Whether it may write anywhere but in its temporary folders. It allocates nothing.
bool bulkhead_may_write_granted(const struct holdings *holdings);

void bulkhead_holdings_free(struct holdings *holdings);
