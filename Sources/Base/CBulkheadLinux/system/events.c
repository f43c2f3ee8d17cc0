#include "events.h"

#include <stddef.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

_Static_assert((uint32_t)bulkhead_event_readable == (uint32_t)EPOLLIN, "flags are passed through");
_Static_assert((uint32_t)bulkhead_event_writable == (uint32_t)EPOLLOUT, "flags are passed through");
_Static_assert((uint32_t)bulkhead_event_once == (uint32_t)EPOLLONESHOT, "flags are passed through");

static int control(int epoll, int operation, int descriptor, struct bulkhead_event interest) {
    struct epoll_event event = {.events = interest.flags, .data.u64 = interest.token};
    return epoll_ctl(epoll, operation, descriptor, &event);
}

int bulkhead_epoll_create(void) { return epoll_create1(EPOLL_CLOEXEC); }

int bulkhead_epoll_add(int epoll, int descriptor, struct bulkhead_event interest) {
    return control(epoll, EPOLL_CTL_ADD, descriptor, interest);
}

int bulkhead_epoll_change(int epoll, int descriptor, struct bulkhead_event interest) {
    return control(epoll, EPOLL_CTL_MOD, descriptor, interest);
}

int bulkhead_epoll_remove(int epoll, int descriptor) { return epoll_ctl(epoll, EPOLL_CTL_DEL, descriptor, NULL); }

int bulkhead_epoll_wait(int epoll, struct bulkhead_event *events, bool waiting) {
    struct epoll_event ready[bulkhead_events_per_wait];
    int count = epoll_wait(epoll, ready, bulkhead_events_per_wait, waiting ? -1 : 0);
    for (int index = 0; index < count; index++) {
        uint32_t flags = ready[index].events;
        if (flags & (EPOLLHUP | EPOLLERR)) flags |= EPOLLIN;
        events[index] = (struct bulkhead_event){.token = ready[index].data.u64, .flags = flags};
    }
    return count;
}

int bulkhead_eventfd_create(void) { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }

int bulkhead_timerfd_create(void) { return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK); }

int bulkhead_timerfd_set(int timer, int64_t nanoseconds) {
    struct itimerspec setting = {.it_value = {nanoseconds / 1000000000, nanoseconds % 1000000000}};
    return timerfd_settime(timer, TFD_TIMER_ABSTIME, &setting, NULL);
}
