#define _GNU_SOURCE
#include "tracer.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_THREADS = 4096 };

/// The calls that threads are in the middle of. A free entry has the thread 0.
static struct bulkhead_refusal pending[MOST_THREADS];

static struct bulkhead_refusal *entry_of(int thread) {
    for (int index = 0; index < MOST_THREADS; index++) {
        if (pending[index].thread == thread) return &pending[index];
    }
    return NULL;
}

static void stopped_at_call(int thread, void (*refused)(const struct bulkhead_refusal *)) {
    struct __ptrace_syscall_info info;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof info, &info) < 0) return;
    struct bulkhead_refusal *entry = entry_of(thread);
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY && (entry || (entry = entry_of(0)))) {
        *entry = (struct bulkhead_refusal){.thread = thread, .call = (int)info.entry.nr};
        memcpy(entry->arguments, info.entry.args, sizeof entry->arguments);
    } else if (info.op == PTRACE_SYSCALL_INFO_EXIT && entry) {
        entry->error = info.exit.is_error ? (int)-info.exit.rval : 0;
        const int error = entry->error;
        bool lacks_network = error == ENETUNREACH || error == EAFNOSUPPORT;
        if (error == EPERM || error == EACCES || error == ENOENT || error == EROFS || lacks_network) refused(entry);
        entry->thread = 0;
    }
}

static int follow(pid_t program, void (*refused)(const struct bulkhead_refusal *), void (*succeeded)(int)) {
    for (int status, thread; (thread = waitpid(-1, &status, __WALL)) > 0 || errno == EINTR;) {
        if (thread < 0) continue;
        if (!WIFSTOPPED(status)) {
            if (thread == program) return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
            if (status == 0) succeeded(thread);
            struct bulkhead_refusal *entry = entry_of(thread);
            if (entry) entry->thread = 0;
            continue;
        }
        bool is_call = WSTOPSIG(status) == (SIGTRAP | 0x80), is_event = status >> 16 != 0;
        if (is_call) stopped_at_call(thread, refused);
        ptrace(PTRACE_SYSCALL, thread, NULL, (long)(is_call || is_event ? 0 : WSTOPSIG(status)));
    }
    return -1;
}

int bulkhead_trace(char *const *arguments, void (*refused)(const struct bulkhead_refusal *), void (*succeeded)(int)) {
    pid_t program = fork();
    if (program < 0) return -1;
    if (program == 0) {
        // It waits to be traced before it runs anything.
        raise(SIGSTOP);
        execvp(arguments[0], arguments);
        perror(arguments[0]);
        _exit(127);
    }
    const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                         PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    if (waitpid(program, NULL, WUNTRACED) < 0 || ptrace(PTRACE_SEIZE, program, NULL, options) < 0) {
        int error = errno;
        kill(program, SIGKILL);
        waitpid(program, NULL, 0);
        errno = error;
        return -1;
    }
    kill(program, SIGCONT);
    return follow(program, refused, succeeded);
}
