#define _GNU_SOURCE
#include "gate.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "system_calls.h"

enum { STACK_BYTES = 512 << 10, WATCH_MILLISECONDS = 200, MOST_THREADS = 32 };

void bulkhead_holdings_free(struct holdings *holdings) {
    for (struct ground *ground = holdings->grounds, *next; ground; ground = next) {
        next = ground->next;
        free(ground->temporary_path);
        free(ground);
    }
    for (size_t index = 0; index < holdings->socket_count; index++) free(holdings->sockets[index]);
    free(holdings->sockets);
    *holdings = (struct holdings){0};
}

struct descriptor_path bulkhead_path_of(int descriptor) {
    struct descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/thread-self/fd/%d", descriptor);
    return path;
}

size_t bulkhead_gate_read(const struct question *question, uint64_t address, void *bytes, size_t count) {
    int memory = openat(question->asker, "mem", O_RDONLY | O_CLOEXEC);
    if (memory < 0) return 0;
    ssize_t length = pread(memory, bytes, count, (off_t)address);
    close(memory);
    return length < 0 ? 0 : (size_t)length;
}

static long decide(const struct question *question) {
    switch (question->notice.data.nr) {
    case SYS_clone: return bulkhead_gate_start_thread(question);
    case SYS_kill:
    case SYS_tkill:
    case SYS_tgkill:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo: return bulkhead_gate_signal(question);
    case SYS_setpgid: return bulkhead_gate_set_group(question);
    case SYS_socket: return bulkhead_gate_connect_granted(question);
    case SYS_bind:
    case SYS_listen:
    case SYS_connect: return bulkhead_gate_use_socket(question);
    default: return bulkhead_gate_change_file(question);
    }
}

static void respond(const struct question *question, long result) {
    if (question->asker >= 0) close(question->asker);
    if (result == ANSWERED) return;
    struct seccomp_notif_resp response = {.id = question->notice.id};
    if (result == GO_AHEAD) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE; else response.error = (int)result;
    ioctl(question->gate->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static void close_descriptors(const struct gate *gate) {
    close(gate->listener);
    if (gate->process >= 0) close(gate->process);
    if (gate->errors >= 0) close(gate->errors);
}

static void release(struct gate *gate) {
    close_descriptors(gate);
    bulkhead_holdings_free(&gate->holdings);
}

static void leave(struct gate *gate) {
    if (atomic_fetch_sub(&gate->threads, 1) > 1) return;
    release(gate);
    free(gate);
}

static int start_thread(void *(*body)(void *), void *context) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    // A sanitizer's own variables would fill a small stack.
    if (!bulkhead_is_sanitized()) pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(&(pthread_t){0}, &attributes, body, context);
    pthread_attr_destroy(&attributes);
    return error;
}

static void *answer_aside(void *context) {
    struct question *question = context;
    respond(question, decide(question));
    leave(question->gate);
    free(question);
    return NULL;
}

/// The helper can make connecting a socket of its own wait, and closing one too, for as long as it likes.
static void set_aside(const struct question *question) {
    struct question *copy = atomic_fetch_add(&question->gate->threads, 1) < MOST_THREADS ? malloc(sizeof *copy) : NULL;
    if (copy) *copy = *question;
    if (copy && start_thread(answer_aside, copy) == 0) return;
    atomic_fetch_sub(&question->gate->threads, 1);
    free(copy);
    respond(question, -EAGAIN);
}

static void answer(struct gate *gate) {
    struct question question = {.gate = gate};
    if (ioctl(gate->listener, SECCOMP_IOCTL_NOTIF_RECV, &question.notice) < 0) return;
    char path[32];
    snprintf(path, sizeof path, "/proc/%u", question.notice.pid);
    question.asker = open(path, O_PATH | O_CLOEXEC);
    // While the question stands, its ID can't have passed to another process.
    bool is_asker = question.asker >= 0 && ioctl(gate->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &question.notice.id) == 0;
    bool may_wait = question.notice.data.nr == SYS_connect || question.notice.data.nr == SYS_listen;
    if (is_asker && may_wait) set_aside(&question); else respond(&question, is_asker ? decide(&question) : -EAGAIN);
}

static int64_t milliseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/// The reason goes to the helper's standard error, and so reaches its host's error and the journal.
static void enforce_limits(struct gate *gate) {
    const char *limit = bulkhead_gate_find_excess(gate);
    if (!limit) return;
    dprintf(gate->errors, "\n<3>The helper was ended, because it went over its %s.\n", limit);
    bulkhead_pidfd_signal(gate->process, SIGKILL);
    close(gate->process);
    gate->process = -1;
}

struct opening {
    struct gate *gate;
    /// Whether the gate's threads have a table of descriptors to themselves, so that the launcher has none for them.
    bool has_own_table;
    sem_t is_open;
};

static void *serve(void *context) {
    enum { RANGE_UNSHARE = 1 << 1 };
    struct opening *opening = context;
    struct gate *gate = opening->gate;
    // A sanitizer would take its descriptors for the launcher's of the same numbers.
    opening->has_own_table = !bulkhead_is_sanitized() && syscall(SYS_close_range, ~0U, ~0U, RANGE_UNSHARE) == 0;
    if (opening->has_own_table) bulkhead_close_all_but((const int[]){gate->listener, gate->process, gate->errors}, 3);
    sem_post(&opening->is_open);
    prctl(PR_SET_NAME, "bulkhead-gate", 0, 0, 0);
    for (int64_t next_look = milliseconds_now() + WATCH_MILLISECONDS;;) {
        if (gate->process >= 0 && milliseconds_now() >= next_look) {
            enforce_limits(gate);
            next_look = milliseconds_now() + WATCH_MILLISECONDS;
        }
        // Receiving waits whatever the descriptor's flags say.
        struct pollfd readiness = {gate->listener, POLLIN, 0};
        if (poll(&readiness, 1, gate->process >= 0 ? WATCH_MILLISECONDS / 2 : -1) <= 0) continue;
        if (readiness.revents & (POLLHUP | POLLNVAL)) break;
        if (readiness.revents & POLLIN) answer(gate);
    }
    leave(gate);
    return NULL;
}

int bulkhead_gate_open(struct gate gate, int standard_error) {
    int error = 0;
    gate.listener = bulkhead_off_standard(gate.listener);
    gate.process = gate.errors = -1;
    gate.threads = 1;
    if (gate.limits.processes || gate.limits.temporary_bytes) {
        // It is opened afresh, so that a full pipe can't hold up the gate.
        gate.errors = bulkhead_off_standard(open(bulkhead_path_of(standard_error).text, O_WRONLY | O_NONBLOCK | O_CLOEXEC));
        gate.process = bulkhead_pidfd_open(gate.helper);
        if (gate.process < 0 && errno != ESRCH) error = errno;
    }
    struct opening opening = {.gate = error ? NULL : malloc(sizeof gate)};
    if (opening.gate) *opening.gate = gate;
    sem_init(&opening.is_open, 0, 0);
    if (!error) error = opening.gate ? start_thread(serve, &opening) : ENOMEM;
    while (!error && sem_wait(&opening.is_open) < 0) {}
    sem_destroy(&opening.is_open);
    if (opening.has_own_table) close_descriptors(&gate);
    if (!error) return 0;
    release(&gate);
    free(opening.gate);
    return error;
}
