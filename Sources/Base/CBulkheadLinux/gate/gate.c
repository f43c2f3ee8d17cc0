#define _GNU_SOURCE
#include "gate.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "system_calls.h"

enum { STACK_BYTES = 512 << 10, MOST_THREADS = 32, BLIND_MILLISECONDS = 80 };

static long decide(const struct question *question) {
    switch (question->notice.data.nr) {
    case SYS_clone: return bulkhead_gate_start_thread(question);
    case SYS_kill:
    case SYS_tkill:
    case SYS_tgkill:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo: return bulkhead_gate_signal(question);
    case SYS_setpgid: return bulkhead_gate_set_group(question);
    case SYS_socket:
        if ((int)question->notice.data.args[0] == AF_NETLINK) return bulkhead_gate_open_netlink(question);
        return (int)question->notice.data.args[2] ? bulkhead_gate_connect_granted(question) : bulkhead_gate_make_socket(question);
    case SYS_getsockname: return bulkhead_gate_name_socket(question);
    case SYS_ioctl: return bulkhead_gate_describe_interface(question);
    case SYS_bind:
    case SYS_listen:
    case SYS_connect: return bulkhead_gate_use_socket(question);
    case SYS_set_robust_list:
    case SYS_prctl: return bulkhead_watch_wake(&question->gate->watch), GO_AHEAD;
    default: return bulkhead_gate_name_file(question);
    }
}

/// For a fork that the gate has yet to be told of, or a program whose fork has ended.
static long decide_for_stray(const struct question *question) {
    return question->notice.data.nr == SYS_set_robust_list || question->notice.data.nr == SYS_prctl ? GO_AHEAD : -EPERM;
}

static void respond(const struct question *question, long result) {
    if (question->asker >= 0) close(question->asker);
    if (result == ANSWERED) return;
    struct seccomp_notif_resp response = {.id = question->notice.id};
    if (result == GO_AHEAD) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE; else response.error = (int)result;
    ioctl(question->gate->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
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
    question->may_wait = true;
    respond(question, decide(question));
    bulkhead_gate_leave(question->gate);
    free(question);
    return NULL;
}

static void set_aside(const struct question *question) {
    struct question *copy = atomic_fetch_add(&question->gate->threads, 1) < MOST_THREADS ? malloc(sizeof *copy) : NULL;
    if (copy) *copy = *question;
    if (copy && start_thread(answer_aside, copy) == 0) return;
    atomic_fetch_sub(&question->gate->threads, 1);
    free(copy);
    respond(question, -EAGAIN);
}

static void answer(struct gate *gate) {
    struct question question = {.gate = gate, .asker = -1};
    if (ioctl(gate->listener, SECCOMP_IOCTL_NOTIF_RECV, &question.notice) < 0) return;
    if (bulkhead_gate_is_plain_open(&question.notice)) return respond(&question, GO_AHEAD);
    char path[32];
    snprintf(path, sizeof path, "/proc/%u", question.notice.pid);
    question.asker = open(path, O_PATH | O_CLOEXEC);
    // While the question stands, its ID can't have passed to another process. If its folder is closed to the
    // launcher, nothing can be read of it, and each kind of call has its answer for that.
    bool is_asker = ioctl(gate->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &question.notice.id) == 0;
    struct gate *own = bulkhead_gate_of_asker(&question);
    if (own) question.gate = own;
    long result = !is_asker ? -EAGAIN : own ? decide(&question) : decide_for_stray(&question);
    if (result == MUST_WAIT) set_aside(&question); else respond(&question, result);
}

static void catch_up(struct gate *template) {
    enum { MOST_AT_ONCE = 8 };
    struct pollfd listener = {template->listener, POLLIN, 0};
    for (int count = 0; count < MOST_AT_ONCE && poll(&listener, 1, 0) > 0 && listener.revents & POLLIN; count++) answer(template);
}

/// Wakes the watch of the helper or the fork that has this ID, or with 0 all of them.
static void wake(struct gate *gate, pid_t id) {
    if (!id || id == gate->helper) bulkhead_watch_wake(&gate->watch);
    for (struct gate *fork = gate->forks; fork; fork = fork->next_fork) wake(fork, id);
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
    if (opening->has_own_table) bulkhead_close_all_but((const int[]){gate->listener, gate->watch.lifeline, gate->channel}, 3);
    sem_post(&opening->is_open);
    prctl(PR_SET_NAME, "bulkhead-gate", 0, 0, 0);
    // From Linux 6.6, an asker and the gate can take turns on one core, which spares waking another.
    enum { WAKE_ON_SAME_CORE = 1 };
    ioctl(gate->listener, SECCOMP_IOW(4, __u64), WAKE_ON_SAME_CORE);
    sigset_t waking;
    sigemptyset(&waking);
    sigaddset(&waking, WAKING_SIGNAL);
    int signals = bulkhead_off_standard(signalfd(-1, &waking, SFD_CLOEXEC | SFD_NONBLOCK));
    bulkhead_watch_start(gate);
    while (true) {
        int milliseconds = bulkhead_watch_continue(gate);
        if (gate->arrivals) milliseconds = bulkhead_gate_tend_forks(gate, milliseconds);
        if (gate->listener < 0 && !gate->watch.is_on) break;
        // With no way to be woken, it has to take each helper for one that has work.
        if (signals < 0 && (milliseconds < 0 || milliseconds > BLIND_MILLISECONDS)) milliseconds = BLIND_MILLISECONDS;
        if (signals < 0) wake(gate, 0);
        // Receiving waits whatever the descriptor's flags say.
        enum { LISTENER, LIFELINE, TIMER, COUNT };
        struct pollfd watched[] = {{gate->listener, POLLIN, 0}, {gate->watch.lifeline, POLLIN, 0}, {signals, POLLIN, 0}};
        if (poll(watched, COUNT, milliseconds) <= 0) continue;
        if (watched[LISTENER].revents & (POLLHUP | POLLNVAL)) break;
        if (watched[LISTENER].revents & POLLIN) answer(gate);
        for (struct signalfd_siginfo signal; watched[TIMER].revents && read(signals, &signal, sizeof signal) > 0;) {
            if (signal.ssi_code == SI_TIMER) wake(gate, signal.ssi_int);
        }
        if (watched[LIFELINE].revents) bulkhead_watch_stop(&gate->watch);
    }
    bulkhead_watch_stop(&gate->watch);
    if (gate->arrivals) bulkhead_gate_drop_forks(gate);
    bulkhead_close(&signals);
    bulkhead_gate_leave(gate);
    return NULL;
}

int bulkhead_gate_open(struct gate gate, int lifeline) {
    gate.listener = bulkhead_off_standard(gate.listener);
    gate.memory = -1;
    gate.threads = 1;
    gate.catch_up = catch_up;
    gate.watch = (struct watch){.lifeline = fcntl(lifeline, F_DUPFD_CLOEXEC, 3)};
    int error = gate.watch.lifeline < 0 ? errno : 0;
    if (gate.channel >= 0 && (gate.channel = fcntl(gate.channel, F_DUPFD_CLOEXEC, 3)) < 0) error = errno;
    struct opening opening = {.gate = error ? NULL : malloc(sizeof gate)};
    if (opening.gate) *opening.gate = gate;
    sem_init(&opening.is_open, 0, 0);
    if (!error) error = opening.gate ? start_thread(serve, &opening) : ENOMEM;
    while (!error && sem_wait(&opening.is_open) < 0) {}
    sem_destroy(&opening.is_open);
    if (opening.has_own_table) bulkhead_gate_close_descriptors(&gate);
    if (!error) return 0;
    bulkhead_gate_release(&gate);
    free(opening.gate);
    return error;
}
