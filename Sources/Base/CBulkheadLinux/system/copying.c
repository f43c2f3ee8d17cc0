#define _GNU_SOURCE
#include "copying.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { LARGE_PIECE = 64 << 20, PIECE = 64 << 10, WAIT_MILLISECONDS = 50 };

static bool is_ready(int file, short event) { return poll(&(struct pollfd){file, event, 0}, 1, WAIT_MILLISECONDS) > 0; }

/// While SIGPIPE is blocked, a reader that has gone is an error, and not the end of this process.
static sigset_t block_broken_pipe(void) {
    sigset_t broken, previous;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken, &previous);
    return previous;
}

static long unblock_broken_pipe(const sigset_t *previous, long result) {
    int error = errno;
    sigset_t broken;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    if (result < 0 && error == EPIPE) sigtimedwait(&broken, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, previous, NULL);
    return errno = error, result;
}

long bulkhead_write_quietly(int target, const void *bytes, long count) {
    sigset_t previous = block_broken_pipe();
    return unblock_broken_pipe(&previous, write(target, bytes, (size_t)count));
}

long bulkhead_pipe_peek(int source, int target) {
    sigset_t previous = block_broken_pipe();
    return unblock_broken_pipe(&previous, tee(source, target, PIECE, SPLICE_F_NONBLOCK));
}

bool bulkhead_is_pipe(int file) {
    struct statfs system;
    return fstatfs(file, &system) == 0 && system.f_type == PIPEFS_MAGIC;
}

int bulkhead_pipe_shrink(int pipe) { return fcntl(pipe, F_SETPIPE_SZ, 1); }

void bulkhead_pipe_grow(int pipe) { fcntl(pipe, F_SETPIPE_SZ, 2 * fcntl(pipe, F_GETPIPE_SZ)); }

int bulkhead_reserve(int file, long offset, long count) {
    return count > 0 && fallocate(file, FALLOC_FL_KEEP_SIZE, offset, count) < 0 && (errno == ENOSPC || errno == EDQUOT) ? -1 : 0;
}

int bulkhead_copy_piece(int source, long source_offset, int target, long target_offset, long most_bytes, long *count) {
    // Within one file system the kernel does it all, and may share the blocks. If it is asked to go on at the limit on a
    // file's size, it sends SIGXFSZ even though nothing is left.
    struct stat status;
    long left = source_offset < 0 || target_offset < 0 || fstat(source, &status) < 0 ? 0 : status.st_size - source_offset;
    *count = left <= 0 ? 0 : copy_file_range(source, &(off64_t){source_offset}, target, &(off64_t){target_offset}, (size_t)MIN(most_bytes, LARGE_PIECE), 0);
    if (*count > 0) return 1;
    *count = 0;
    if ((source_offset < 0 && !is_ready(source, POLLIN)) || (target_offset < 0 && !is_ready(target, POLLOUT))) return 1;
    char bytes[PIECE];
    // A pipe that has room takes this much without waiting.
    size_t most = (size_t)MIN(most_bytes, target_offset < 0 ? PIPE_BUF : PIECE);
    ssize_t length = source_offset < 0 ? read(source, bytes, most) : pread(source, bytes, most, source_offset);
    if (length <= 0) return length < 0 && errno == EAGAIN ? 1 : (int)length;
    while (*count < length) {
        ssize_t written = target_offset < 0 ? bulkhead_write_quietly(target, bytes + *count, length - *count)
                                            : pwrite(target, bytes + *count, (size_t)(length - *count), target_offset + *count);
        if (written < 0 && errno == EAGAIN) return 1;
        if (written < 0 && errno != EINTR) return -1;
        if (written > 0) *count += written;
    }
    return 1;
}
