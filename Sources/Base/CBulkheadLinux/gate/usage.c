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

enum { DEEPEST = 128, MOST_NAMELESS = 4096, LEAST_FILE_BYTES = 512, FILES_PER_PAUSE = 128 };

struct usage {
    const struct gate *gate;
    uint64_t bytes, count, enough;
    bool is_exact;
    /// Whether to leave out the temporary files that are on disk.
    bool is_only_memory;
    /// The files without a name that have been counted, since several processes may have one open.
    size_t nameless_count;
    ino_t nameless[MOST_NAMELESS];
};

static bool is_counted(const struct usage *usage, ino_t inode) {
    for (size_t index = 0; index < usage->nameless_count; index++) {
        if (usage->nameless[index] == inode) return true;
    }
    return false;
}

enum verdict { UNRELATED, CHARGED, ANOTHERS };

/// Adds the process's open files that have no name, and that `judge` charges to it.
static void add_nameless(struct usage *usage, int process, enum verdict (*judge)(const struct usage *, int process, int file, const char *link)) {
    DIR *descriptors = bulkhead_open_folder(process, "fd");
    for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        char link[PATH_MAX];
        ssize_t length = readlinkat(dirfd(descriptors), entry->d_name, link, sizeof link - 1);
        link[length < 0 ? 0 : length] = 0;
        int file = strstr(link, " (deleted)") ? openat(dirfd(descriptors), entry->d_name, O_PATH | O_CLOEXEC) : -1;
        enum verdict verdict = file < 0 ? UNRELATED : judge(usage, process, file, link);
        struct stat status;
        if (verdict != UNRELATED && fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 0 && !is_counted(usage, status.st_ino)) {
            if (usage->nameless_count < MOST_NAMELESS) usage->nameless[usage->nameless_count++] = status.st_ino;
            if (verdict == CHARGED) usage->bytes += (uint64_t)status.st_blocks * 512;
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

// Temporary files

static void add_folder(struct usage *usage, int parent, const char *name, int depth) {
    // What is too deep to measure counts as too much.
    if (depth == DEEPEST && !usage->is_only_memory) usage->bytes += usage->enough;
    DIR *entries = depth < DEEPEST && usage->bytes <= usage->enough ? bulkhead_open_folder(parent, name) : NULL;
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        struct statx file;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        if (statx(dirfd(entries), entry->d_name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &file) < 0) continue;
        // A granted path may be mounted here.
        if (file.stx_attributes & STATX_ATTR_MOUNT_ROOT) continue;
        bool is_folder = S_ISDIR(file.stx_mode);
        uint64_t bytes = file.stx_blocks * 512 / (is_folder || file.stx_nlink == 0 ? 1 : file.stx_nlink);
        usage->bytes += bytes < LEAST_FILE_BYTES ? LEAST_FILE_BYTES : bytes;
        struct gate *template = usage->gate->template;
        if (++usage->count % FILES_PER_PAUSE == 0 && template) template->catch_up(template);
        if (is_folder) add_folder(usage, dirfd(entries), entry->d_name, depth + 1);
    }
    if (entries) closedir(entries);
}

static bool is_measured(const struct usage *usage, const struct writable_path *writable) {
    return writable && writable->temporary_path && (writable->is_in_memory || !usage->is_only_memory);
}

static enum verdict judge_temporary_file(const struct usage *usage, int process, int file, const char *link) {
    (void)link;
    return is_measured(usage, bulkhead_gate_writable_path_of(usage->gate, process, file)) ? CHARGED : UNRELATED;
}

// `tmpfile` and its like remove a file's name at once.
static void add_open_files(pid_t id, int process, void *usage) {
    (void)id;
    add_nameless(usage, process, judge_temporary_file);
}

static void add_temporary_files(struct usage *usage) {
    bool has_any = false;
    for (const struct writable_path *writable = usage->gate->holdings.writable_paths; writable; writable = writable->next) {
        if (!is_measured(usage, writable)) continue;
        has_any = true;
        add_folder(usage, AT_FDCWD, writable->temporary_path, 0);
    }
    if (has_any) bulkhead_gate_visit_family(usage->gate, add_open_files, usage);
}

struct temporary_files bulkhead_measure_temporary_files(const struct gate *gate, uint64_t enough) {
    struct usage usage = {.gate = gate, .enough = enough};
    add_temporary_files(&usage);
    return (struct temporary_files){usage.bytes, usage.count};
}

// Memory

/// A buffer's name ends with the ID of the process that made it, which is the one to be charged.
static bool is_own_shared_memory(const struct gate *gate, const char *name) {
    static const char buffer[] = "/memfd:" BULKHEAD_BUFFER_NAME;
    if (strncmp(name, buffer, strlen(buffer)) == 0) return atoi(name + strlen(buffer)) == gate->inner_id;
    return strncmp(name, "/memfd:", 7) == 0 || strncmp(name, "/dev/zero", 9) == 0 || strncmp(name, "[anon_shmem:", 12) == 0;
}

/// A host marks a memfd of its own when it hands that over. A confined helper can't.
static enum verdict judge_memory_file(const struct usage *usage, int process, int file, const char *link) {
    (void)process;
    struct stat status;
    if (!is_own_shared_memory(usage->gate, link) || fstat(file, &status) < 0) return UNRELATED;
    return status.st_mode & S_ISVTX ? ANOTHERS : CHARGED;
}

/// Pages that several processes map, as after a fork, are shared out among them.
static bool add_mappings(struct usage *usage, int process) {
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
        } else if (strncmp(line, "SwapPss:", 8) == 0) {
            usage->bytes += strtoull(line + 8, NULL, 10) << 10;
        } else if (strncmp(line, "Anonymous:", 10) == 0) {
            number = strtoull(line + 10, NULL, 10);
            if (!is_shared) usage->bytes += (number < share ? number : share) << 10;
        } else if (!isupper(*line) && sscanf(line, "%*s %4s %*s %*s %" SCNu64 " %n", rights, &number, &name) == 2) {
            is_shared = rights[3] == 's';
            is_charged = is_shared && is_own_shared_memory(usage->gate, line + name) && !is_counted(usage, number);
        }
    }
    if (lines) fclose(lines);
    return lines;
}

/// A program's keeper runs in the memory of the process that started it, and so does any child of `vfork`. Such a process
/// has executed nothing, and has touched next to no new pages.
static bool borrows_memory(int process) {
    enum { HAS_NOT_EXECUTED = 0x40, FEW_FAULTS = 128 };
    char text[1024];
    unsigned long flags, faults;
    const char *rest = bulkhead_read_start(process, "stat", text, sizeof text) ? strrchr(text, ')') : NULL;
    return rest && sscanf(rest, ") %*c %*d %*d %*d %*d %*d %lu %lu", &flags, &faults) == 2 && flags & HAS_NOT_EXECUTED && faults < FEW_FAULTS;
}

static void add_memory(pid_t id, int process, void *context) {
    struct usage *usage = context;
    add_nameless(usage, process, judge_memory_file);
    if (id != usage->gate->helper && borrows_memory(process)) return;
    if (usage->is_exact && add_mappings(usage, process)) return;
    // A launcher that has given up its privileges can see no more than this.
    long kibibytes = bulkhead_gate_status(process, "RssAnon") + bulkhead_gate_status(process, "VmSwap");
    usage->bytes += (uint64_t)(kibibytes + bulkhead_gate_status(process, "RssShmem")) << 10;
}

uint64_t bulkhead_measure_memory(const struct gate *gate, uint64_t enough) {
    struct usage usage = {.gate = gate, .enough = INT64_MAX, .is_only_memory = true};
    add_temporary_files(&usage);
    uint64_t of_files = usage.bytes;
    usage = (struct usage){.gate = gate, .bytes = of_files};
    bulkhead_gate_visit_family(gate, add_memory, &usage);
    if (usage.bytes <= enough) return usage.bytes;
    usage = (struct usage){.gate = gate, .bytes = of_files, .is_exact = true};
    bulkhead_gate_visit_family(gate, add_memory, &usage);
    return usage.bytes;
}
