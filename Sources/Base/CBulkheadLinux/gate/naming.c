// The calls that open, make or rename a file. The gate hears of them only for a helper that needs opening.c or making.c.
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "gate.h"
#include "surroundings.h"

enum { NONE = -1 };
enum purpose { OPEN, CREATE, MAKE, RENAME };

/// Which of a call's arguments are the folder and the path. Any flags and mode follow the path.
static const struct form {
    int call;
    enum purpose purpose;
    int folder, path;
} forms[] = {
    {SYS_openat, OPEN, 0, 1},    {SYS_mkdirat, MAKE, 0, 1},     {SYS_mknodat, MAKE, 0, 1},
    {SYS_renameat, RENAME, 0, 1}, {SYS_renameat2, RENAME, 0, 1},
#ifdef SYS_open
    {SYS_open, OPEN, NONE, 0},   {SYS_creat, CREATE, NONE, 0},  {SYS_mkdir, MAKE, NONE, 0},
    {SYS_mknod, MAKE, NONE, 0},  {SYS_rename, RENAME, NONE, 0},
#endif
};

bool bulkhead_gate_is_plain_open(const struct seccomp_notif *notice) {
    if (notice->data.nr != SYS_openat || notice->data.args[2] & (O_ACCMODE | O_CREAT) || bulkhead_are_fatal(bulkhead_calls_peeking)) return false;
    char start[8];
    struct iovec own = {start, sizeof start}, theirs = {(void *)notice->data.args[1], sizeof start};
    if (process_vm_readv((pid_t)notice->pid, &own, 1, &theirs, 1, 0) != sizeof start || *start != '/') return false;
    // These are the ways in that opening.c knows.
    return !strchr("/.", start[1]) && strncmp(start, "/proc", 5) != 0 && strncmp(start, "/etc/mt", 7) != 0 && strncmp(start, "/dev/fd", 7) != 0;
}

static long answer(const struct question *question, const struct form *form) {
    const __u64 *arguments = question->notice.data.args, *rest = arguments + form->path + 1;
    struct named_path named;
    named.folder = form->folder == NONE ? AT_FDCWD : (int)arguments[form->folder];
    named.flags = form->purpose == OPEN ? (int)rest[0] : form->purpose == CREATE ? O_WRONLY | O_CREAT | O_TRUNC : O_CREAT;
    named.mode = (mode_t)rest[form->purpose == OPEN];
    if (form->purpose == RENAME) return bulkhead_gate_note_made_files(question), GO_AHEAD;
    if (bulkhead_gate_read_path(question, arguments[form->path], named.text) < 0) return GO_AHEAD;
    bool writes = (named.flags & O_ACCMODE) != O_RDONLY;
    if (!writes && !(named.flags & O_CREAT)) return bulkhead_gate_open_in_proc(question, &named);
    long result = writes && question->gate->guards_writing ? bulkhead_gate_open_in_guarded(question, &named) : GO_AHEAD;
    if (result == GO_AHEAD && named.flags & O_CREAT && !question->may_wait) {
        bulkhead_gate_note_made_files(question);
        bulkhead_gate_expect_file(question, &named);
    }
    return result;
}

long bulkhead_gate_name_file(const struct question *question) {
    for (const struct form *form = forms; form < forms + sizeof forms / sizeof *forms; form++) {
        if (form->call == question->notice.data.nr) return answer(question, form);
    }
    return bulkhead_gate_change_file(question);
}
