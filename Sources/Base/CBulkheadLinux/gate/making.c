// Which of the files in its granted folders a helper has made. The kernel keeps no record of that.
//
// The gate hears of each call that may make a file, and notes the name if it is free. By the time that the helper renames
// a file or sets a mode, the name leads to the new file.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "gate.h"

enum { MOST_EXPECTED = 64, MOST_REMEMBERED = 1 << 16 };

struct made_files {
    struct expected {
        /// 0 if this one is unused.
        uint32_t thread;
        int folder;
        int64_t since;
        char name[NAME_MAX + 1];
    } expected[MOST_EXPECTED];
    /// The latest files, and apart from them the latest folders, whose modes an archive's unpacker sets last.
    struct remembered {
        size_t count;
        struct identity {
            uint64_t device, inode;
            /// 0 where the file system doesn't keep it.
            int64_t birth;
        } files[MOST_REMEMBERED];
    } remembered[2];
};

static bool describe(int folder, const char *name, struct statx *file) {
    return statx(folder, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_NLINK | STATX_INO | STATX_BTIME, file) == 0;
}

static struct identity identify(const struct statx *file) {
    int64_t birth = file->stx_mask & STATX_BTIME ? file->stx_btime.tv_sec * 1000000000 + file->stx_btime.tv_nsec : 0;
    return (struct identity){(uint64_t)file->stx_dev_major << 32 | file->stx_dev_minor, file->stx_ino, birth};
}

/// The helper could have put a link to an older file at the name.
static void remember_if_new(struct made_files *made, const struct statx *file, int64_t since) {
    struct identity identity = identify(file);
    struct remembered *latest = &made->remembered[S_ISDIR(file->stx_mode)];
    bool is_new = identity.birth ? identity.birth >= since : S_ISDIR(file->stx_mode) || file->stx_nlink == 1;
    if (is_new) latest->files[latest->count++ % MOST_REMEMBERED] = identity;
}

static void forget(struct expected *expected) {
    if (expected->thread) close(expected->folder);
    expected->thread = 0;
}

void bulkhead_gate_note_made_files(const struct question *question) {
    struct made_files *made = question->gate->made;
    for (size_t index = 0; made && index < MOST_EXPECTED; index++) {
        struct expected *expected = &made->expected[index];
        struct statx file;
        if (!expected->thread) continue;
        bool exists = describe(expected->folder, expected->name, &file);
        if (exists) remember_if_new(made, &file, expected->since);
        // A thread that asks again has finished its last call. Another thread may not have.
        if (exists || expected->thread == question->notice.pid) forget(expected);
    }
}

void bulkhead_gate_expect_file(const struct question *question, const struct named_path *named) {
    struct gate *gate = question->gate;
    // A file's times come from this clock, or from a finer one that is never behind it.
    struct timespec time;
    clock_gettime(CLOCK_REALTIME_COARSE, &time);
    int64_t now = time.tv_sec * 1000000000 + time.tv_nsec;
    if (!gate->made) gate->made = calloc(1, sizeof *gate->made);
    const char *name;
    int folder = gate->made ? bulkhead_gate_find_parent(question, named, &name) : -1;
    if (folder < 0) return;
    size_t length = strcspn(name, "/");
    struct expected *place = gate->made->expected;
    for (struct expected *other = place; other < gate->made->expected + MOST_EXPECTED; other++) {
        if (place->thread && (!other->thread || other->since < place->since)) place = other;
    }
    forget(place);
    *place = (struct expected){question->notice.pid, folder, now, ""};
    memcpy(place->name, name, length < NAME_MAX ? length : NAME_MAX);
    if (fstatat(folder, place->name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0) forget(place);
}

bool bulkhead_gate_has_made(const struct gate *gate, int file) {
    struct statx status;
    if (!describe(file, "", &status)) return false;
    // O_TMPFILE makes one with no name, and one that has lost its names can't get another.
    if (status.stx_nlink == 0) return true;
    struct identity asked = identify(&status);
    const struct remembered *latest = gate->made ? &gate->made->remembered[S_ISDIR(status.stx_mode)] : NULL;
    for (size_t age = 1; latest && age <= latest->count && age <= MOST_REMEMBERED; age++) {
        if (memcmp(&latest->files[(latest->count - age) % MOST_REMEMBERED], &asked, sizeof asked) == 0) return true;
    }
    return false;
}

void bulkhead_gate_forget_made_files(struct gate *gate) {
    for (size_t index = 0; gate->made && index < MOST_EXPECTED; index++) forget(&gate->made->expected[index]);
    free(gate->made);
}
