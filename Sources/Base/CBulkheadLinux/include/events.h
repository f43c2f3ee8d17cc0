// epoll, eventfd and timerfd. Each call returns -1 and sets errno on failure.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum bulkhead_event_flag : uint32_t {
    bulkhead_event_readable = 0x1,
    bulkhead_event_writable = 0x4,
    bulkhead_event_once = 1U << 30,
};

struct bulkhead_event {
    uint64_t token;
    /// A hang-up or an error counts as readable.
    uint32_t flags;
};

enum { bulkhead_events_per_wait = 64 };

int bulkhead_epoll_create(void);
int bulkhead_epoll_add(int epoll, int descriptor, struct bulkhead_event interest);
int bulkhead_epoll_change(int epoll, int descriptor, struct bulkhead_event interest);
int bulkhead_epoll_remove(int epoll, int descriptor);

/// Stores up to `bulkhead_events_per_wait` events and returns their number.
int bulkhead_epoll_wait(int epoll, struct bulkhead_event *_Nonnull events, bool waiting);

int bulkhead_eventfd_create(void);

/// A timer on CLOCK_MONOTONIC.
int bulkhead_timerfd_create(void);

/// Arms the timer for an instant, or disarms it for 0. Either also clears its readiness.
int bulkhead_timerfd_set(int timer, int64_t nanoseconds);
