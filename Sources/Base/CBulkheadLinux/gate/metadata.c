// Modes, owners and times, which Landlock doesn't cover. A helper may set them where it may write.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "gate.h"

enum change { MODE, OWNER, TIMES, NO_CHANGE };
enum { NONE = -1 };

/// Which of a call's arguments are which.
static const struct form {
    int call;
    enum change change;
    int folder, path, values, flags;
    bool never_follows;
} forms[] = {
    {SYS_fchmod, MODE, 0, NONE, 1, NONE, false},
    {SYS_fchmodat, MODE, 0, 1, 2, NONE, false},
    {SYS_fchown, OWNER, 0, NONE, 1, NONE, false},
    {SYS_fchownat, OWNER, 0, 1, 2, 4, false},
    {SYS_utimensat, TIMES, 0, 1, 2, 3, false},
    {SYS_faccessat, NO_CHANGE, 0, 1, 2, NONE, false},
    {SYS_faccessat2, NO_CHANGE, 0, 1, 2, 3, false},
#ifdef SYS_chmod
    {SYS_access, NO_CHANGE, NONE, 0, 1, NONE, false},
    {SYS_chmod, MODE, NONE, 0, 1, NONE, false},
    {SYS_chown, OWNER, NONE, 0, 1, NONE, false},
    {SYS_lchown, OWNER, NONE, 0, 1, NONE, true},
#endif
};

static int find_subject(const struct question *question, const struct form *form) {
    const __u64 *arguments = question->notice.data.args;
    int folder = form->folder == NONE ? AT_FDCWD : (int)arguments[form->folder];
    int flags = form->flags == NONE ? 0 : (int)arguments[form->flags];
    char path[PATH_MAX] = "";
    // Without a path, the call is about the descriptor.
    if (form->path != NONE && (form->change != TIMES || arguments[form->path])) {
        int error = bulkhead_gate_read_path(question, arguments[form->path], path);
        if (error) return error;
        if (!*path && !(flags & AT_EMPTY_PATH)) return -ENOENT;
    }
    bool follow = !form->never_follows && !(flags & AT_SYMLINK_NOFOLLOW);
    return bulkhead_gate_find(question->gate, question->asker, folder, path, follow);
}

static bool is_own_file(const struct question *question, const struct writable_path *writable, int file) {
    if (writable->temporary_path && !bulkhead_gate_may_be_brought(question->gate, question->asker, file)) return true;
    bulkhead_gate_note_made_files(question);
    return bulkhead_gate_has_made(question->gate, file);
}

static long set_mode(const struct question *question, const struct writable_path *writable, int file, const struct stat *status, mode_t mode) {
    if (S_ISLNK(status->st_mode)) return -EOPNOTSUPP;
    if (S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode)) return -EPERM;
    // Whoever ran such a file would become the helper's user, with no sandbox.
    if (!S_ISDIR(status->st_mode) && mode & (S_ISUID | S_ISGID)) return -EPERM;
    // What may be done with another's file is not for the helper to widen.
    bool widens = mode & ~status->st_mode & ~S_ISVTX || ~mode & status->st_mode & S_ISVTX;
    if (widens && !is_own_file(question, writable, file)) return -EPERM;
    return chmod(bulkhead_path_of(file).text, mode) < 0 ? -errno : 0;
}

/// With no capabilities it could give nothing away, but programs such as `tar` ask for the owner that a file has.
static long keep_owner(const struct stat *status, uid_t user, gid_t group) {
    return (user == (uid_t)-1 || user == status->st_uid) && (group == (gid_t)-1 || group == status->st_gid) ? 0 : -EPERM;
}

static long set_times(const struct question *question, int file, uint64_t address) {
    struct timespec times[2];
    if (address && bulkhead_gate_read(question, address, times, sizeof times) != sizeof times) return -EPERM;
    return utimensat(file, "", address ? times : NULL, AT_EMPTY_PATH) < 0 ? -errno : 0;
}

/// Landlock leaves `access` to the file's mode, so a program that chooses a folder by it would choose the machine's /tmp.
static long judge_writability(const struct question *question, int file) {
    struct stat status;
    bool is_folder = file >= 0 && fstat(file, &status) == 0 && S_ISDIR(status.st_mode);
    return is_folder && !bulkhead_gate_writable_path_of(question->gate, question->asker, file) ? -EACCES : GO_AHEAD;
}

static long change(const struct question *question, const struct form *form, int file) {
    const __u64 *values = question->notice.data.args + form->values;
    struct stat status;
    // The launcher may be root, with all the privileges that the helper lacks.
    if (fstat(file, &status) < 0 || status.st_uid != geteuid()) return -EPERM;
    const struct writable_path *writable = bulkhead_gate_writable_path_of(question->gate, question->asker, file);
    // A socket in a granted folder is another's, and its mode says who may connect.
    if (!writable || (S_ISSOCK(status.st_mode) && !writable->temporary_path)) return -EPERM;
    switch (form->change) {
    case MODE: return set_mode(question, writable, file, &status, (mode_t)values[0] & 07777);
    case OWNER: return keep_owner(&status, (uid_t)values[0], (gid_t)values[1]);
    case TIMES: return set_times(question, file, values[0]);
    case NO_CHANGE: break;
    }
    return -EPERM;
}

long bulkhead_gate_change_file(const struct question *question) {
    for (const struct form *form = forms; form < forms + sizeof forms / sizeof *forms; form++) {
        if (form->call != question->notice.data.nr) continue;
        int file = find_subject(question, form);
        long result = form->change == NO_CHANGE ? judge_writability(question, file) : file < 0 ? file : change(question, form, file);
        if (file >= 0) close(file);
        return result;
    }
    return -EPERM;
}
