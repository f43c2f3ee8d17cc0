// A host that a signal ends runs no code of its own, and its keepers share its memory, so the kernel kills them with it
// when memory runs out. What removes its helpers' folders is therefore a shell, which waits for the end of a pipe.
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "spawn_confined.h"
#include "system_calls.h"
#include "temporary_folder.h"
#include "unsanitized.h"

enum { STACK_BYTES = 64 << 10 };

struct sweeper {
    const char *start;
    int input;
    _Alignas(16) char stacks[2][STACK_BYTES];
};

BULKHEAD_BEGIN_UNSANITIZED

static int become_sweeper(void *context) {
    const struct sweeper *sweeper = context;
    // The helpers are killed at the same moment, so one may yet add a file. A manager signals a whole service.
    static const char script[] = "trap '' HUP INT TERM; read -r _; rm -rf -- \"$1\"* || { sleep 1; rm -rf -- \"$1\"*; }";
    syscall(SYS_setsid);
    syscall(SYS_chdir, "/");
    if (sweeper->input == STDIN_FILENO) syscall(SYS_fcntl, STDIN_FILENO, F_SETFD, 0); else syscall(SYS_dup3, sweeper->input, STDIN_FILENO, 0);
    bulkhead_close_all_but((const int[]){STDIN_FILENO}, 1);
    const char *arguments[] = {"bulkhead-sweeper", "-c", script, "sh", sweeper->start, NULL};
    return (int)syscall(SYS_execve, "/bin/sh", arguments, (const char *[]){"PATH=" BULKHEAD_HELPER_PATH, NULL});
}

/// It leaves the sweeper an orphan, which the host's own `wait` then never waits for.
static int start_orphan(void *context) {
    struct sweeper *sweeper = context;
    return raw_clone(become_sweeper, sweeper->stacks[1] + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD, sweeper) < 0;
}

void bulkhead_start_sweeper(const char *start) {
    int ends[2];
    // The end of a container's first process is the end of all others.
    struct sweeper *sweeper = getpid() == 1 ? NULL : malloc(sizeof *sweeper);
    if (!sweeper || bulkhead_pipe(ends) < 0) return free(sweeper);
    sweeper->start = start;
    sweeper->input = ends[0];
    uint64_t previous;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, &previous, sizeof previous);
    int child = raw_clone(start_orphan, sweeper->stacks[0] + STACK_BYTES, CLONE_VM | CLONE_VFORK, sweeper);
    if (child > 0) syscall(SYS_wait4, child, NULL, __WALL, NULL);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &previous, NULL, sizeof previous);
    free(sweeper);
    // The other end stays open for as long as this process lives.
    close(ends[0]);
}

BULKHEAD_END_UNSANITIZED
