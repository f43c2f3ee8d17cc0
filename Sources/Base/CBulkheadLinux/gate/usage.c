#define _GNU_SOURCE
#include "usage.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gate.h"
#include "system_calls.h"

enum { DEEPEST = 128, MOST_NAMELESS = 4096, LEAST_FILE_BYTES = 512 };

struct usage {
    const struct gate *gate;
    uint64_t bytes, count, enough;
    bool is_exact;
    /// The files without a name that have been counted, since several processes may have one open.
    size_t nameless_count;
    ino_t nameless[MOST_NAMELESS];
};

static DIR *open_folder(int parent, const char *name) {
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *entries = folder < 0 ? NULL : fdopendir(folder);
    if (folder >= 0 && !entries) close(folder);
    return entries;
}

static bool is_counted(const struct usage *usage, ino_t inode) {
    for (size_t index = 0; index < usage->nameless_count; index++) {
        if (usage->nameless[index] == inode) return true;
    }
    return false;
}

/// Adds the process's open files that have no name, and that `is_wanted` chooses by the text of their links.
static void add_nameless(struct usage *usage, int process, bool (*is_wanted)(const struct usage *, int process, int file, const char *link)) {
    DIR *descriptors = open_folder(process, "fd");
    for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        char link[PATH_MAX];
        ssize_t length = readlinkat(dirfd(descriptors), entry->d_name, link, sizeof link - 1);
        link[length < 0 ? 0 : length] = 0;
        int file = strstr(link, " (deleted)") ? openat(dirfd(descriptors), entry->d_name, O_PATH | O_CLOEXEC) : -1;
        struct stat status;
        if (file >= 0 && is_wanted(usage, process, file, link) && fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
            status.st_nlink == 0 && !is_counted(usage, status.st_ino)) {
            if (usage->nameless_count < MOST_NAMELESS) usage->nameless[usage->nameless_count++] = status.st_ino;
            usage->bytes += (uint64_t)status.st_blocks * 512;
        }
        if (file >= 0) close(file);
    }
    if (descriptors) closedir(descriptors);
}

// Tasks

static void add_tasks(pid_t id, int process, void *context) {
    (void)id;
    struct tasks *tasks = context;
    // The folder has a link for each thread, besides its own two.
    struct stat threads;
    if (fstatat(process, "task", &threads, 0) == 0 && threads.st_nlink > 2) tasks->all += threads.st_nlink - 2;
    tasks->processes++;
}

struct tasks bulkhead_measure_tasks(const struct gate *gate) {
    struct tasks tasks = {0};
    bulkhead_gate_visit_family(gate, add_tasks, &tasks);
    return tasks;
}

// Memory

/// A buffer's name ends with the ID of the process that made it, which is the one to be charged.
static bool is_own_shared_memory(const struct gate *gate, const char *name) {
    static const char buffer[] = "/memfd:" BULKHEAD_BUFFER_NAME;
    if (strncmp(name, buffer, strlen(buffer)) == 0) return atoi(name + strlen(buffer)) == gate->helper;
    return strncmp(name, "/memfd:", 7) == 0 || strncmp(name, "/dev/zero", 9) == 0 || strncmp(name, "[anon_shmem:", 12) == 0;
}

static bool is_memory_file(const struct usage *usage, int process, int file, const char *link) {
    (void)process, (void)file;
    return is_own_shared_memory(usage->gate, link);
}

/// Pages that several processes map, as after a fork, are shared out among them.
static void add_mappings(struct usage *usage, int process) {
    int file = openat(process, "smaps", O_RDONLY | O_CLOEXEC);
    FILE *lines = file < 0 ? NULL : fdopen(file, "r");
    if (!lines && file >= 0) close(file);
    bool is_shared = false, is_charged = false;
    uint64_t share = 0, number;
    for (char line[PATH_MAX + 128], rights[5]; lines && fgets(line, sizeof line, lines);) {
        int name = 0;
        if (strncmp(line, "Pss:", 4) == 0) {
            share = strtoull(line + 4, NULL, 10);
            if (is_charged) usage->bytes += share << 10;
        } else if (strncmp(line, "Anonymous:", 10) == 0) {
            number = strtoull(line + 10, NULL, 10);
            if (!is_shared) usage->bytes += (number < share ? number : share) << 10;
        } else if (!isupper(*line) && sscanf(line, "%*s %4s %*s %*s %" SCNu64 " %n", rights, &number, &name) == 2) {
            is_shared = rights[3] == 's';
            is_charged = is_shared && is_own_shared_memory(usage->gate, line + name) && !is_counted(usage, number);
        }
    }
    if (lines) fclose(lines);
}

/// A program's keeper runs in the memory of the process that started it.
static bool is_keeper(int process) {
    char name[sizeof BULKHEAD_KEEPER_NAME] = "";
    return bulkhead_gate_read_entry(process, "comm", name, sizeof name) && strcmp(name, BULKHEAD_KEEPER_NAME) == 0;
}

static void add_memory(pid_t id, int process, void *context) {
    struct usage *usage = context;
    if (id != usage->gate->helper && is_keeper(process)) return;
    add_nameless(usage, process, is_memory_file);
    if (usage->is_exact) return add_mappings(usage, process);
    usage->bytes += (uint64_t)(bulkhead_gate_status(process, "RssAnon") + bulkhead_gate_status(process, "RssShmem")) << 10;
}

uint64_t bulkhead_measure_memory(const struct gate *gate, uint64_t enough) {
    struct usage usage = {.gate = gate};
    bulkhead_gate_visit_family(gate, add_memory, &usage);
    if (usage.bytes <= enough) return usage.bytes;
    usage = (struct usage){.gate = gate, .is_exact = true};
    bulkhead_gate_visit_family(gate, add_memory, &usage);
    return usage.bytes;
}

// Temporary files

static void add_folder(struct usage *usage, int parent, const char *name, int depth) {
    // What is too deep to measure counts as too much.
    if (depth == DEEPEST) usage->bytes += usage->enough;
    DIR *entries = usage->bytes <= usage->enough ? open_folder(parent, name) : NULL;
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        struct statx file;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        if (statx(dirfd(entries), entry->d_name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &file) < 0) continue;
        // A granted path may be mounted here.
        if (file.stx_attributes & STATX_ATTR_MOUNT_ROOT) continue;
        bool is_folder = S_ISDIR(file.stx_mode);
        uint64_t bytes = file.stx_blocks * 512 / (is_folder || file.stx_nlink == 0 ? 1 : file.stx_nlink);
        usage->bytes += bytes < LEAST_FILE_BYTES ? LEAST_FILE_BYTES : bytes;
        usage->count++;
        if (is_folder) add_folder(usage, dirfd(entries), entry->d_name, depth + 1);
    }
    if (entries) closedir(entries);
}

static bool is_temporary_file(const struct usage *usage, int process, int file, const char *link) {
    (void)link;
    const struct ground *ground = bulkhead_gate_ground_of(usage->gate, process, file);
    return ground && ground->temporary_path;
}

// `tmpfile` and its like remove a file's name at once.
static void add_open_files(pid_t id, int process, void *usage) {
    (void)id;
    add_nameless(usage, process, is_temporary_file);
}

struct temporary_files bulkhead_measure_temporary_files(const struct gate *gate, uint64_t enough) {
    struct usage usage = {.gate = gate, .enough = enough};
    bulkhead_gate_visit_family(gate, add_open_files, &usage);
    for (const struct ground *ground = gate->holdings.grounds; ground; ground = ground->next) {
        if (ground->temporary_path) add_folder(&usage, AT_FDCWD, ground->temporary_path, 0);
    }
    return (struct temporary_files){usage.bytes, usage.count};
}
