#define _GNU_SOURCE
#include "forks.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cause.h"
#include "gate.h"

struct fork_arrivals *bulkhead_arrivals_make(void) {
    struct fork_arrivals *arrivals = malloc(sizeof *arrivals);
    if (arrivals) *arrivals = (struct fork_arrivals){.owners = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    return arrivals;
}

bool bulkhead_arrivals_add(struct fork_arrivals *arrivals, struct gate *fork) {
    bulkhead_watch_start(fork);
    pthread_mutex_lock(&arrivals->lock);
    bool is_taken = !arrivals->is_closed;
    if (is_taken) {
        fork->next_fork = arrivals->waiting;
        arrivals->waiting = fork;
        if (arrivals->sleeper) tgkill(getpid(), arrivals->sleeper, WAKING_SIGNAL);
        arrivals->sleeper = 0;
    }
    pthread_mutex_unlock(&arrivals->lock);
    return is_taken;
}

static void take_arrivals(struct gate *template, bool is_last) {
    struct fork_arrivals *arrivals = template->arrivals;
    pthread_mutex_lock(&arrivals->lock);
    struct gate *newest = arrivals->waiting, **end = &newest;
    arrivals->waiting = NULL;
    arrivals->sleeper = 0;
    arrivals->is_closed = is_last;
    pthread_mutex_unlock(&arrivals->lock);
    for (; *end; end = &(*end)->next_fork) {
        (*end)->template = template;
        (*end)->listener = template->listener;
        atomic_fetch_add(&template->threads, 1);
    }
    *end = template->forks;
    template->forks = newest;
}

static void drop(struct gate **place) {
    struct gate *fork = *place;
    *place = fork->next_fork;
    bulkhead_watch_stop(&fork->watch);
    bulkhead_gate_leave(fork);
}

int bulkhead_gate_tend_forks(struct gate *template, int milliseconds) {
    take_arrivals(template, false);
    const struct gate *newest = template->forks;
    for (struct gate **place = &template->forks; *place;) {
        if (bulkhead_cause_is_abandoned((*place)->cause)) {
            drop(place);
            continue;
        }
        // More may arrive during a look.
        struct gate *fork = *place;
        int own = bulkhead_watch_continue(fork);
        if (own >= 0 && (milliseconds < 0 || own < milliseconds)) milliseconds = own;
        place = &fork->next_fork;
    }
    if (template->forks != newest) return 0;
    if (milliseconds >= 0 && milliseconds <= FIRST_LOOK_MILLISECONDS) return milliseconds;
    struct fork_arrivals *arrivals = template->arrivals;
    pthread_mutex_lock(&arrivals->lock);
    if (arrivals->waiting) milliseconds = 0; else arrivals->sleeper = gettid();
    pthread_mutex_unlock(&arrivals->lock);
    return milliseconds;
}

static struct gate *fork_with_id(const struct gate *template, pid_t id) {
    struct gate *fork = template->forks;
    while (fork && fork->helper != id) fork = fork->next_fork;
    return fork;
}

/// A fork adopts its programs' orphans, so they all descend from it.
struct gate *bulkhead_gate_of_asker(const struct question *question) {
    struct gate *template = question->gate;
    pid_t asker = (pid_t)question->notice.pid;
    if (!template->arrivals || !template->arrivals->has_begun || asker == template->helper) return template;
    take_arrivals(template, false);
    struct gate *fork = fork_with_id(template, asker);
    return fork ? fork : fork_with_id(template, bulkhead_gate_ancestor_below(template->helper, -1, question->asker));
}

void bulkhead_gate_drop_forks(struct gate *template) {
    take_arrivals(template, true);
    while (template->forks) drop(&template->forks);
}
