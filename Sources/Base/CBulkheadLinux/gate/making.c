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

enum { MOST_EXPECTED = 64, MOST_REMEMBERED = 4096 };

struct made_files {
    struct expected {
        /// 0 if this one is unused.
        uint32_t thread;
        int folder;
        int64_t since;
        char name[NAME_MAX + 1];
    } expected[MOST_EXPECTED];
    /// When the first was expected. Beyond `MOST_REMEMBERED`, any file born between then and the oldest one counts.
    int64_t since;
    size_t count;
    struct identity {
        uint64_t device, inode;
        int64_t birth;
    } remembered[MOST_REMEMBERED];
};

/// `birth` is 0 where the file system doesn't keep it.
static bool identify(int folder, const char *name, struct identity *identity) {
    struct statx file;
    if (statx(folder, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &file) < 0) return false;
    int64_t birth = file.stx_mask & STATX_BTIME ? file.stx_btime.tv_sec * 1000000000 + file.stx_btime.tv_nsec : 0;
    *identity = (struct identity){(uint64_t)file.stx_dev_major << 32 | file.stx_dev_minor, file.stx_ino, birth};
    return true;
}

static void forget(struct expected *expected) {
    if (expected->thread) close(expected->folder);
    expected->thread = 0;
}

void bulkhead_gate_note_made_files(const struct question *question) {
    struct made_files *made = question->gate->made;
    for (size_t index = 0; made && index < MOST_EXPECTED; index++) {
        struct expected *expected = &made->expected[index];
        struct identity file;
        if (!expected->thread) continue;
        bool exists = identify(expected->folder, expected->name, &file);
        if (exists && (!file.birth || file.birth >= expected->since)) made->remembered[made->count++ % MOST_REMEMBERED] = file;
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
    if (!gate->made && (gate->made = calloc(1, sizeof *gate->made))) gate->made->since = now;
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
    const struct made_files *made = gate->made;
    struct identity asked;
    if (!made || !identify(file, "", &asked)) return false;
    for (size_t index = 0; index < made->count && index < MOST_REMEMBERED; index++) {
        if (memcmp(&made->remembered[index], &asked, sizeof asked) == 0) return true;
    }
    return made->count > MOST_REMEMBERED && asked.birth >= made->since &&
           asked.birth <= made->remembered[made->count % MOST_REMEMBERED].birth;
}

void bulkhead_gate_forget_made_files(struct gate *gate) {
    for (size_t index = 0; gate->made && index < MOST_EXPECTED; index++) forget(&gate->made->expected[index]);
    free(gate->made);
}
