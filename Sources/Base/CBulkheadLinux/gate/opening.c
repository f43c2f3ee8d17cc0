// Opens files for a helper where no rule of Landlock's can say what is meant. Any other `open` goes ahead, since
// Landlock still judges it, so an asker gains nothing by changing the path while it waits.
//
// A rule covers all that is beneath it, and can't name a process that has yet to start. So a helper with no /proc of
// its own has no rule for /proc, and the gate opens the files there. Likewise, a private /tmp above a read-only grant
// has no right to write, and the gate opens its files for writing.
#define _GNU_SOURCE
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../system/proc.h"
#include "gate.h"

/// Takes over `file`. If that is -1, errno is the answer.
static long give(const struct question *question, int file, int flags) {
    if (file < 0) return -errno;
    long result = bulkhead_gate_hand_over(question, file, flags & O_CLOEXEC);
    close(file);
    return result;
}

// /proc

/// Writes the path from the root, with no empty or "." steps. Returns false if that can't be had.
static bool spell_out(const struct question *question, const struct named_path *named, char *path, size_t size) {
    char start[PATH_MAX] = "", whole[2 * PATH_MAX], link[32], *rest;
    snprintf(link, sizeof link, "fd/%d", named->folder);
    const char *from = named->folder == AT_FDCWD ? "cwd" : link;
    if (*named->text != '/' && readlinkat(question->asker, from, start, sizeof start - 1) < 0) return false;
    snprintf(whole, sizeof whole, "%s/%s", start, named->text);
    size_t length = 0;
    for (char *step = strtok_r(whole, "/", &rest); step && length < size; step = strtok_r(NULL, "/", &rest)) {
        if (strcmp(step, "..") == 0) return false;
        if (strcmp(step, ".") != 0) length += (size_t)snprintf(path + length, size - length, "/%s", step);
    }
    return length > 0 && length < size;
}

/// If the path starts with these whole steps, takes them off it.
static bool take(const char **path, const char *steps) {
    size_t length = strlen(steps);
    bool matches = strncmp(*path, steps, length) == 0 && strchr("/", (*path)[length]);
    if (matches) *path += length;
    return matches;
}

static long take_number(const char **path) {
    char *end;
    long number = **path && isdigit((*path)[1]) ? strtol(*path + 1, &end, 10) : 0;
    if (number <= 0 || number > INT_MAX || !strchr("/", *end)) return 0;
    *path = end;
    return number;
}

/// `entry` is what follows the folder of a process or thread.
static bool is_harmless(const struct gate *gate, const char *entry) {
    const char *of_thread = entry;
    if (take(&of_thread, "/task") && take_number(&of_thread)) entry = of_thread;
    // Java has no IPv6 unless it finds its network's addresses here.
    if (strcmp(entry, "/net/if_inet6") == 0) return gate->has_machines_network || gate->network;
    return !*entry || bulkhead_proc_is_harmless(entry + 1, strlen(entry + 1));
}

static long open_of_process(const struct question *question, int proc, long id, const char *entry, int flags) {
    if (!is_harmless(question->gate, entry)) return GO_AHEAD;
    char name[32];
    snprintf(name, sizeof name, "%ld", id);
    int process = openat(proc, name, O_PATH | O_CLOEXEC);
    if (process < 0) return GO_AHEAD;
    bool is_own = bulkhead_gate_is_in_family(question->gate, proc, process);
    long result = is_own ? give(question, openat(process, *entry ? entry + 1 : ".", flags | O_CLOEXEC), flags) : GO_AHEAD;
    close(process);
    return result;
}

static long open_public(const struct question *question, int proc, const char *entry, int flags) {
    struct stat status;
    bool is_public = *entry && bulkhead_proc_is_public(entry + 1, strcspn(entry + 1, "/")) &&
                     fstatat(proc, entry + 1, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_mode & S_IROTH;
    return is_public ? give(question, openat(proc, entry + 1, flags | O_CLOEXEC), flags) : GO_AHEAD;
}

long bulkhead_gate_open_in_proc(const struct question *question, const struct named_path *named) {
    char spelled[256], of_thread[sizeof spelled + 32];
    if (named->flags & O_PATH || !spell_out(question, named, spelled, sizeof spelled)) return GO_AHEAD;
    // These are the usual links into /proc.
    const char *path = strcmp(spelled, "/etc/mtab") == 0 || strcmp(spelled, "/proc/mounts") == 0 ? "/proc/self/mounts"
                       : strcmp(spelled, "/proc/net/if_inet6") == 0                              ? "/proc/self/net/if_inet6"
                       : strcmp(spelled, "/dev/fd") == 0                                         ? "/proc/self/fd"
                                                                                                 : spelled;
    if (!take(&path, "/proc")) return GO_AHEAD;
    const char *whole = path;
    long id = take_number(&path);
    if (!id && take(&path, "/thread-self")) {
        snprintf(of_thread, sizeof of_thread, "/task/%ld%s", bulkhead_gate_status(question->asker, "NSpid"), path);
        path = of_thread;
        id = bulkhead_gate_status(question->asker, "NStgid");
    } else if (!id && take(&path, "/self")) {
        id = bulkhead_gate_status(question->asker, "NStgid");
    }
    if (!id && path != whole) return GO_AHEAD;
    int proc = bulkhead_gate_open_proc(question);
    if (proc < 0) return GO_AHEAD;
    int flags = named->flags & (O_CLOEXEC | O_DIRECTORY | O_NONBLOCK);
    long result = id ? open_of_process(question, proc, id, path, flags) : open_public(question, proc, path, flags);
    close(proc);
    return result;
}

// A private /tmp or /dev/shm that has a read-only grant beneath it. A rule that let the helper write there would reach
// the grant's named pipes too, which a read-only mount leaves open.

static bool is_guarded(const struct question *question, int file) {
    const struct writable_path *writable = bulkhead_gate_writable_path_of(question->gate, question->asker, file);
    return writable && writable->is_guarded;
}

/// Waiting in `open` for a reader would outlast the asker.
static int open_pipe(const struct question *question, int file, int flags) {
    int opened;
    while ((opened = open(bulkhead_path_of(file).text, flags | O_NONBLOCK)) < 0 && errno == ENXIO && !(flags & O_NONBLOCK) &&
           ioctl(question->gate->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &question->notice.id) == 0) {
        usleep(2000);
    }
    if (opened >= 0) fcntl(opened, F_SETFL, flags);
    return opened;
}

static long reopen(const struct question *question, const struct named_path *named, int file, mode_t mode) {
    struct stat status;
    if (fstat(file, &status) < 0 || !is_guarded(question, file)) return GO_AHEAD;
    // The launcher may be root, to whom the mode is nothing.
    if (!(status.st_mode & S_IWUSR)) return GO_AHEAD;
    int flags = (named->flags & ~(O_CREAT | O_NOFOLLOW)) | O_CLOEXEC;
    if (S_ISFIFO(status.st_mode)) return question->may_wait ? give(question, open_pipe(question, file, flags), named->flags) : MUST_WAIT;
    bool is_nameless = (flags & O_TMPFILE) == O_TMPFILE;
    if (!S_ISREG(status.st_mode) && !is_nameless) return GO_AHEAD;
    int opened = open(bulkhead_path_of(file).text, flags, 0600);
    if (opened >= 0 && is_nameless) fchmod(opened, mode);
    return give(question, opened, named->flags);
}

/// Returns -EEXIST if another process has made it first.
static long create(const struct question *question, const struct named_path *named, mode_t mode) {
    const char *name;
    struct stat status;
    int folder = bulkhead_gate_find_parent(question, named, &name);
    if (folder < 0) return GO_AHEAD;
    long result = GO_AHEAD;
    if (fstat(folder, &status) == 0 && status.st_mode & S_IWUSR && is_guarded(question, folder)) {
        int file = openat(folder, name, named->flags | O_EXCL | O_CLOEXEC, 0600);
        // The launcher's umask is not the asker's.
        if (file >= 0) fchmod(file, mode);
        result = give(question, file, named->flags);
    }
    close(folder);
    return result;
}

long bulkhead_gate_open_in_guarded(const struct question *question, const struct named_path *named) {
    if (named->flags & O_PATH) return GO_AHEAD;
    mode_t mode = named->mode & 0777 & ~(mode_t)bulkhead_gate_status(question->asker, "Umask");
    if (named->flags & O_CREAT) {
        long result = create(question, named, mode);
        if (result != GO_AHEAD && (result != -EEXIST || named->flags & O_EXCL)) return result;
        if (named->flags & O_EXCL) return GO_AHEAD;
    }
    int file = bulkhead_gate_find(question->gate, question->asker, named->folder, named->text, !(named->flags & O_NOFOLLOW));
    if (file < 0) return GO_AHEAD;
    long result = reopen(question, named, file, mode);
    close(file);
    return result;
}
