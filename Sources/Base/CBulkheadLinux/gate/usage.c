// Measures what no limit of the kernel's covers on every machine: a helper's tasks, and its temporary files together.
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gate.h"

enum { DEEPEST = 128, MOST_NAMELESS = 1024, LEAST_FILE_BYTES = 512 };

struct usage {
    const struct gate *gate;
    uint64_t tasks, bytes;
    /// The files without a name that have been counted, since several processes may have one open.
    ino_t nameless[MOST_NAMELESS];
    size_t nameless_count;
};

static DIR *open_folder(int parent, const char *name) {
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *entries = folder < 0 ? NULL : fdopendir(folder);
    if (folder >= 0 && !entries) close(folder);
    return entries;
}

static void add_folder(struct usage *usage, int parent, const char *name, int depth) {
    // What is too deep to measure counts as too much.
    if (depth == DEEPEST) usage->bytes += usage->gate->limits.temporary_bytes;
    DIR *entries = usage->bytes <= usage->gate->limits.temporary_bytes ? open_folder(parent, name) : NULL;
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        struct statx file;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        if (statx(dirfd(entries), entry->d_name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &file) < 0) continue;
        // A granted path may be mounted here.
        if (file.stx_attributes & STATX_ATTR_MOUNT_ROOT) continue;
        bool is_folder = S_ISDIR(file.stx_mode);
        uint64_t bytes = file.stx_blocks * 512 / (is_folder || file.stx_nlink == 0 ? 1 : file.stx_nlink);
        usage->bytes += bytes < LEAST_FILE_BYTES ? LEAST_FILE_BYTES : bytes;
        if (is_folder) add_folder(usage, dirfd(entries), entry->d_name, depth + 1);
    }
    if (entries) closedir(entries);
}

static void add_if_nameless(struct usage *usage, int process, int file) {
    struct stat status;
    if (fstat(file, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink > 0) return;
    for (size_t index = 0; index < usage->nameless_count; index++) {
        if (usage->nameless[index] == status.st_ino) return;
    }
    const struct ground *ground = bulkhead_gate_ground_of(usage->gate, process, file);
    if (!ground || !ground->temporary_path) return;
    if (usage->nameless_count < MOST_NAMELESS) usage->nameless[usage->nameless_count++] = status.st_ino;
    usage->bytes += (uint64_t)status.st_blocks * 512;
}

static void add_process(pid_t id, int process, void *context) {
    struct usage *usage = context;
    if (id == usage->gate->keeper) return;
    struct stat threads;
    if (fstatat(process, "task", &threads, 0) == 0 && threads.st_nlink > 2) usage->tasks += threads.st_nlink - 2;
    // `tmpfile` and its like remove a file's name at once.
    DIR *descriptors = usage->gate->limits.temporary_bytes ? open_folder(process, "fd") : NULL;
    for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        int file = openat(dirfd(descriptors), entry->d_name, O_PATH | O_CLOEXEC);
        if (file < 0) continue;
        add_if_nameless(usage, process, file);
        close(file);
    }
    if (descriptors) closedir(descriptors);
}

const char *bulkhead_gate_find_excess(const struct gate *gate) {
    struct usage usage = {.gate = gate};
    bulkhead_gate_visit_family(gate->keeper, add_process, &usage);
    if (gate->limits.processes && usage.tasks > gate->limits.processes) return "ProcessLimit";
    if (!gate->limits.temporary_bytes) return NULL;
    for (const struct ground *ground = gate->holdings.grounds; ground; ground = ground->next) {
        if (ground->temporary_path) add_folder(&usage, AT_FDCWD, ground->temporary_path, 0);
    }
    return usage.bytes > gate->limits.temporary_bytes ? "TemporaryDiskLimit" : NULL;
}
