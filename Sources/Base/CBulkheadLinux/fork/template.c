// A template's loop. It has one thread, makes forks, and is their keeper: it kills a fork whose lifeline is shut, ends the
// programs that a fork leaves behind, and reports how the fork ended.
#define _GNU_SOURCE
#include "template.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../gate/forks.h"
#include "crash_report.h"
#include "passing.h"
#include "separating.h"

enum { CHANNEL, SIGNALS, FIRST_FORK };
enum { PATIENCE_MILLISECONDS = 1000, SWEEP_MILLISECONDS = 50 };

struct fork {
    uint64_t number;
    /// 0 once it has been reaped.
    pid_t id;
    int lifeline;
    struct fork_ending ending;
    int64_t reaped_at;
};

static struct {
    struct separation separation;
    /// For the list of its children, or -1 if forks have no programs.
    int children;
    struct fork *forks;
    /// It has FIRST_FORK entries before those of the forks.
    struct pollfd *watched;
    size_t count, room;
} t;

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

/// Says why there will be no forks, and exits.
__attribute__((noreturn)) static void decline(const char *start, const char *reason) {
    dprintf(TEMPLATE_CHANNEL, "%s%s\n", start, reason);
    _exit(0);
}

static int check(const char *call, long result) {
    char reason[256];
    if (result >= 0) return (int)result;
    snprintf(reason, sizeof reason, "it can't be set up as one (%s: %s)", call, strerror(errno));
    decline(BULKHEAD_TEMPLATE_UNFIT, reason);
}

static struct fork *find(pid_t id) {
    for (struct fork *fork = t.forks; fork < t.forks + t.count; fork++) {
        if (fork->id == id) return fork;
    }
    return NULL;
}

static bool make_room(void) {
    if (t.count < t.room) return true;
    size_t room = 2 * t.room + 16;
    struct fork *forks = realloc(t.forks, room * sizeof *forks);
    if (forks) t.forks = forks;
    struct pollfd *watched = forks ? realloc(t.watched, (FIRST_FORK + room) * sizeof *watched) : NULL;
    if (watched) t.watched = watched, t.room = room;
    return watched;
}

/// A fork adopts its own programs' orphans, so any child that is no fork has outlived one. Returns whether there were any.
static bool kill_strays(void) {
    char list[4096];
    bool has_any = false;
    pid_t id = 0;
    for (ssize_t count, offset = 0; t.children >= 0 && (count = pread(t.children, list, sizeof list, offset)) > 0; offset += count) {
        for (ssize_t index = 0; index < count; index++) {
            // The list can change between two reads, so the kernel is asked whether each is a child.
            if (list[index] == ' ' && id > 0 && !find(id) && waitid(P_PID, (id_t)id, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0) {
                kill(id, SIGKILL);
                has_any = true;
            }
            id = list[index] == ' ' ? 0 : id * 10 + list[index] - '0';
        }
    }
    return has_any;
}

static void reap_children(void) {
    struct signalfd_siginfo signal;
    if (read(t.watched[SIGNALS].fd, &signal, sizeof signal) < 0) return;
    struct rusage used;
    for (siginfo_t info = {0}; syscall(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG | __WALL, &used) == 0 && info.si_pid;) {
        struct fork *fork = find(info.si_pid);
        if (!fork) continue;
        fork->id = 0;
        fork->reaped_at = now();
        fork->ending.processor_microseconds = (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000 + used.ru_utime.tv_usec + used.ru_stime.tv_usec;
        fork->ending.peak_bytes = used.ru_maxrss * 1024;
        fork->ending.status = info.si_status;
        fork->ending.was_signalled = info.si_code != CLD_EXITED;
    }
}

/// A fork's end is reported once its programs have gone too. Nothing says whose a stray is, so it holds up all reports,
/// but not for long. Returns whether there are strays.
static bool report_endings(void) {
    bool has_strays = kill_strays();
    for (size_t index = t.count; index-- > 0;) {
        struct fork *fork = &t.forks[index];
        if (fork->id || (has_strays && now() < fork->reaped_at + PATIENCE_MILLISECONDS)) continue;
        bulkhead_send(fork->lifeline, &fork->ending, sizeof fork->ending, NULL, 0);
        close(fork->lifeline);
        t.watched[FIRST_FORK + index] = t.watched[FIRST_FORK + --t.count];
        *fork = t.forks[t.count];
    }
    return has_strays;
}

/// Returns true in a new fork.
static bool take_request(void) {
    struct fork_request request;
    int descriptors[bulkhead_most_descriptors];
    struct bulkhead_extras extras;
    long count = bulkhead_receive(TEMPLATE_CHANNEL, &request, sizeof request, descriptors, &extras, -1);
    if (count < 0 && errno == EAGAIN) return false;
    if (count != sizeof request) _exit(0);
    if (request.is_kill) {
        for (const struct fork *fork = t.forks; fork < t.forks + t.count; fork++) {
            if (fork->number == request.number && fork->id) kill(fork->id, SIGKILL);
        }
        return false;
    }
    pid_t id = extras.lost_descriptors ? (errno = EMFILE, -1) : make_room() ? fork() : -1;
    if (id == 0) return bulkhead_separate(&t.separation, request.folder, descriptors, extras.descriptor_count), true;
    if (id > 0) {
        t.forks[t.count] = (struct fork){request.number, id, descriptors[FORK_LIFELINE], {0}, 0};
        // The byte that the launcher sends is for the fork.
        t.watched[FIRST_FORK + t.count++] = (struct pollfd){descriptors[FORK_LIFELINE], POLLRDHUP, 0};
    } else if (extras.descriptor_count > 0) {
        bulkhead_send(descriptors[FORK_LIFELINE], &(int){-errno}, sizeof(int), NULL, 0);
    }
    for (size_t index = id > 0; index < extras.descriptor_count; index++) close(descriptors[index]);
    return false;
}

/// None of the set-up's signal handlers runs in the template from now on.
static int take_over_signals(void) {
    sigset_t all, child;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &t.separation.signal_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &t.separation.on_child);
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    return check("signalfd", signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC));
}

static void prepare(void) {
    // Each fork would write what is buffered again.
    fflush(NULL);
    if (bulkhead_has_other_threads()) decline(BULKHEAD_TEMPLATE_HAS_THREADS, "");
    bulkhead_drop_spare_for_crash();
    // A request's descriptors must not arrive where a fork is about to put others.
    for (int standard = 0; standard < TEMPLATE_CHANNEL; standard++) {
        if (fcntl(standard, F_GETFD) < 0) check("dup2", dup2(TEMPLATE_PLAN, standard));
    }
    int signals = take_over_signals();
    struct rlimit open_files;
    check("getrlimit", getrlimit(RLIMIT_NOFILE, &open_files));
    t.separation.soft_open_files = open_files.rlim_cur;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max});
    const char *leftover = bulkhead_review_leftovers(&t.separation.open_files, signals);
    if (leftover) decline(BULKHEAD_TEMPLATE_UNFIT, leftover);
    check("open", bulkhead_prepare_separation(&t.separation));
    t.children = -1;
    if (t.separation.plan.has_programs) {
        check("prctl", prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0));
        t.children = check("open /proc/thread-self/children", open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC));
        kill_strays();
    }
    check("malloc", make_room() ? 0 : -1);
    t.watched[CHANNEL] = (struct pollfd){TEMPLATE_CHANNEL, POLLIN, 0};
    t.watched[SIGNALS] = (struct pollfd){signals, POLLIN, 0};
    dprintf(TEMPLATE_CHANNEL, BULKHEAD_TEMPLATE_READY "\n");
}

bool bulkhead_take_template_request(void) {
    const char *version = getenv(BULKHEAD_TEMPLATE_VARIABLE);
    bool is_wanted = version && strcmp(version, BULKHEAD_TEMPLATE_VERSION) == 0;
    unsetenv(BULKHEAD_TEMPLATE_VARIABLE);
    return is_wanted;
}

void bulkhead_serve_forks(void) {
    prepare();
    for (bool has_strays = false;;) {
        if (poll(t.watched, FIRST_FORK + t.count, has_strays ? SWEEP_MILLISECONDS : -1) < 0) continue;
        for (size_t index = 0; index < t.count; index++) {
            if (!t.watched[FIRST_FORK + index].revents) continue;
            t.watched[FIRST_FORK + index].fd = -1;
            t.forks[index].ending.was_dismissed = t.forks[index].id && kill(t.forks[index].id, SIGKILL) == 0;
        }
        if (t.watched[SIGNALS].revents) reap_children();
        if (t.watched[SIGNALS].revents || has_strays) has_strays = report_endings();
        if (t.watched[CHANNEL].revents && take_request()) return;
    }
}
