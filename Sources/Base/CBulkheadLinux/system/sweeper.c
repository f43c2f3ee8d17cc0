// A host that a signal ends runs no code of its own, and its keepers share its memory, so the kernel kills them with it
// when memory runs out. What removes its helpers' folders is therefore `flock`, which waits for a lock of the host's.
//
// A mapping holds that lock. So it takes none of the host's descriptors, and lasts until the keepers have gone too.
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "files.h"
#include "spawn_confined.h"
#include "system_calls.h"
#include "temporary_folder.h"
#include "unsanitized.h"

enum { STACK_BYTES = 64 << 10 };

struct sweeper {
    const char *start;
    /// The locked file, opened a second time.
    int file;
    _Alignas(16) char stacks[2][STACK_BYTES];
};

BULKHEAD_BEGIN_UNSANITIZED

static int become_sweeper(void *context) {
    const struct sweeper *sweeper = context;
    // A manager signals a whole service.
    static const char script[] = "trap '' HUP INT TERM; exec flock /proc/self/fd/0 sh -c '"
                                 "rm -rf \"$1\"* || { find \"$1\"* -type d -exec chmod u+rwx {} \\; ; rm -rf \"$1\"*; }"
                                 "' bulkhead-sweeper \"$0\"";
    syscall(SYS_setsid);
    syscall(SYS_chdir, "/");
    syscall(SYS_dup3, sweeper->file, STDIN_FILENO, 0);
    bulkhead_close_all_but((const int[]){STDIN_FILENO}, 1);
    const char *arguments[] = {"sh", "-c", script, sweeper->start, NULL};
    return (int)syscall(SYS_execve, "/bin/sh", arguments, (const char *[]){"PATH=" BULKHEAD_HELPER_PATH, NULL});
}

/// It leaves the sweeper an orphan, which the host's own `wait` then never waits for.
static int start_orphan(void *context) {
    struct sweeper *sweeper = context;
    return raw_clone(become_sweeper, sweeper->stacks[1] + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD, sweeper) < 0;
}

BULKHEAD_END_UNSANITIZED

/// Returns a descriptor that doesn't hold the lock, or -1.
static int lock_until_exit(void) {
    int held = bulkhead_off_standard(bulkhead_memfd("bulkhead-sweeper"));
    if (held < 0) return -1;
    void *page = flock(held, LOCK_EX | LOCK_NB) < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, held, 0);
    int other = page == MAP_FAILED ? -1 : bulkhead_off_standard(open(bulkhead_path_of(held).text, O_RDONLY | O_CLOEXEC));
    if (page != MAP_FAILED) madvise(page, 1, MADV_DONTFORK);
    close(held);
    return other;
}

void bulkhead_start_sweeper(const char *start) {
    // A host that adopts orphans might wait for this one for ever.
    int adopts = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &adopts, 0, 0, 0);
    struct sweeper *sweeper = adopts || getpid() == 1 ? NULL : malloc(sizeof *sweeper);
    if (!sweeper || (sweeper->file = lock_until_exit()) < 0) return free(sweeper);
    sweeper->start = start;
    uint64_t previous;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, &previous, sizeof previous);
    int child = raw_clone(start_orphan, sweeper->stacks[0] + STACK_BYTES, CLONE_VM | CLONE_VFORK, sweeper);
    if (child > 0) syscall(SYS_wait4, child, NULL, __WALL, NULL);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &previous, NULL, sizeof previous);
    close(sweeper->file);
    free(sweeper);
}
