// Ends a helper that is over a limit which the kernel doesn't hold it to, or that is about to use up the machine.
//
// The gate looks again before the helper could have used up the room that is left. While the helper is idle and has no
// programs, the gate doesn't look at all: a timer on the helper's processor time wakes it, and so does a new process.
#define _GNU_SOURCE
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "../system/cgroups.h"
#include "../system/room.h"
#include "cause.h"
#include "gate.h"
#include "system_calls.h"
#include "usage.h"

enum {
    SHORTEST_MILLISECONDS = 5,
    LONGEST_MILLISECONDS = 80,
    /// About the fastest that a helper fills memory or a file, and starts processes.
    BYTES_PER_MILLISECOND = 4 << 20,
    TASKS_PER_MILLISECOND = 16,
    /// The gate rests for this many times as long as a look has taken.
    REST_FACTOR = 4,
    /// A helper that has used less processor time than this since the last look is idle.
    IDLE_NANOSECONDS = 1000000,
};

static int64_t nanoseconds_on(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int64_t milliseconds_now(void) { return nanoseconds_on(CLOCK_MONOTONIC) / 1000000; }

static uint64_t larger(uint64_t one, uint64_t other) { return one > other ? one : other; }
static uint64_t smaller(uint64_t one, uint64_t other) { return one < other ? one : other; }

/// What a helper with no limit may take of the room that it has had.
static uint64_t share_of(uint64_t room) { return room - room / 4; }

struct look {
    struct gate *gate;
    /// Until the next.
    uint64_t milliseconds;
    /// Whether the next must come then, however long this one has taken.
    bool is_urgent;
};

/// Returns whether `used` is within `most`, and has the next look come before it could be otherwise.
static bool is_within(struct look *look, uint64_t used, uint64_t most, uint64_t per_millisecond) {
    look->milliseconds = smaller(look->milliseconds, used < most ? (most - used) / per_millisecond : 0);
    return used <= most;
}

// Each of these returns whether it has found a cause to end the helper.

static bool has_too_many_tasks(struct look *look, uint64_t tasks) {
    struct gate *gate = look->gate;
    uint64_t limit = gate->limits.processes;
    if (limit) return tasks > limit && bulkhead_cause_set(gate->cause, "It went over its ProcessLimit of %" PRIu64 ".", limit);
    if (gate->limits.threads && !gate->may_have_programs) return false;
    // One that has not grown is no nearer its limit, however little room others have left it. Nor is a small one to blame.
    bool is_growing = tasks > gate->watch.tasks;
    gate->watch.tasks = tasks;
    if (!is_growing) return false;
    uint64_t room = bulkhead_room_for_tasks(tasks);
    gate->watch.task_room = larger(gate->watch.task_room, room);
    limit = share_of(larger(room, gate->watch.task_room / 4));
    if (is_within(look, tasks, limit, TASKS_PER_MILLISECOND)) return false;
    return bulkhead_cause_set(gate->cause, "It had more than %" PRIu64 " processes and threads, which is the most here without a ProcessLimit.", limit);
}

static bool is_over_memory_limit(struct look *look) {
    struct gate *gate = look->gate;
    uint64_t most = gate->limits.memory_bytes + bulkhead_memory_allowance;
    if (!gate->limits.memory_bytes || is_within(look, bulkhead_measure_memory(gate, most), most, BYTES_PER_MILLISECOND)) return false;
    return bulkhead_cause_set_memory_limit(gate->cause, gate->limits.memory_bytes);
}

/// Left to itself, the kernel may kill the whole control group, or its manager stop it. A helper that is small, or
/// has stopped growing, is not to blame.
static bool is_using_up_memory(struct look *look) {
    struct gate *gate = look->gate;
    struct memory_room room = bulkhead_room_in_memory();
    uint64_t reserve = smaller(room.total / 16, 512 << 20), before = gate->watch.memory;
    gate->watch.memory = UINT64_MAX;
    if (room.available >= 4 * reserve) return is_within(look, 3 * reserve, room.available, BYTES_PER_MILLISECOND), false;
    // There is no time for an exact figure.
    uint64_t held = gate->watch.memory = bulkhead_measure_memory(gate, UINT64_MAX);
    bool is_growing = held > before;
    look->is_urgent = held > reserve && (is_growing || before == UINT64_MAX);
    // The next look may come no sooner than this one has.
    uint64_t needed = reserve + (is_growing ? smaller(held - before, reserve) : 0);
    if (!look->is_urgent) look->milliseconds = smaller(look->milliseconds, FIRST_LOOK_MILLISECONDS);
    if (!look->is_urgent || is_within(look, needed, room.available, BYTES_PER_MILLISECOND) || !is_growing) return false;
    return bulkhead_cause_set(gate->cause, "It was using up the memory that it shares with its host: it had %" PRIu64 " MiB, and %" PRIu64 " MiB were left.",
                              held >> 20, room.available >> 20);
}

static bool is_over_disk_limit(struct look *look) {
    struct gate *gate = look->gate;
    uint64_t limit = gate->limits.temporary_bytes;
    return limit && bulkhead_measure_temporary_files(gate, limit).bytes > limit &&
           bulkhead_cause_set(gate->cause, "It went over its TemporaryDiskLimit of %" PRIu64 " MiB.", limit >> 20);
}

static bool note_free_space(struct writable_path *writable, struct temporary_files *free) {
    struct statvfs system;
    if (!writable->temporary_path || statvfs(writable->temporary_path, &system) < 0 || !system.f_blocks) return false;
    *free = (struct temporary_files){system.f_bavail * system.f_frsize, system.f_files ? system.f_favail : INT64_MAX};
    writable->free_bytes = larger(writable->free_bytes, free->bytes);
    writable->free_files = larger(writable->free_files, free->count);
    return true;
}

/// Its files are counted only once the file system has lost that much room.
static bool is_using_up_disk(struct look *look) {
    struct gate *gate = look->gate;
    for (struct writable_path *writable = gate->holdings.writable_paths; writable && !gate->limits.temporary_bytes; writable = writable->next) {
        struct temporary_files free;
        if (!note_free_space(writable, &free)) continue;
        struct temporary_files most = {share_of(writable->free_bytes), share_of(writable->free_files)};
        if (is_within(look, writable->free_bytes - free.bytes, most.bytes, BYTES_PER_MILLISECOND) && writable->free_files - free.count <= most.count) continue;
        struct temporary_files used = bulkhead_measure_temporary_files(gate, most.bytes);
        if (used.bytes <= most.bytes && used.count <= most.count) {
            // Others have taken the room. The helper's share of the rest counts from now.
            writable->free_bytes = free.bytes + used.bytes;
            writable->free_files = free.count + used.count;
            continue;
        }
        return bulkhead_cause_set(gate->cause, "Its temporary files took three quarters of the free %s, which is the most without a TemporaryDiskLimit.",
                                  used.bytes > most.bytes ? "space" : "inodes");
    }
    return false;
}

/// Returns false if the gate can't be woken when the helper next works.
static bool await_work(struct gate *gate, clockid_t clock) {
    struct watch *watch = &gate->watch;
    if (!watch->has_timer) {
        struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = WAKING_SIGNAL, .sigev_value.sival_int = gate->helper};
        event._sigev_un._tid = gettid();
        watch->has_timer = syscall(SYS_timer_create, clock, &event, &watch->timer) == 0;
    }
    return watch->has_timer && syscall(SYS_timer_settime, watch->timer, 0, &(struct itimerspec){.it_value = {0, IDLE_NANOSECONDS}}, NULL) == 0;
}

/// Has the helper's keeper or template kill it. Returns false if that has to be tried again.
static bool end(const struct gate *gate) {
    if (!gate->template) return shutdown(gate->watch.lifeline, SHUT_WR), true;
    const struct fork_request request = {gate->fork_number, .is_kill = true};
    return send(gate->template->channel, &request, sizeof request, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

/// The child of a launcher that isn't dumpable, as after `setuid`, can't do this for itself before the exec.
static void put_first_in_line(pid_t helper) {
    char folder[32], path[64];
    snprintf(folder, sizeof folder, "/proc/%d", helper);
    snprintf(path, sizeof path, "%s/oom_score_adj", folder);
    if (bulkhead_read_number(folder, "oom_score_adj", "") != 1000) bulkhead_write_file(AT_FDCWD, path, "1000");
}

static void look(struct gate *gate) {
    struct watch *watch = &gate->watch;
    if (!watch->work) put_first_in_line(gate->helper);
    bulkhead_cause_start_counting(gate->cause, gate->helper, 0);
    struct look look = {gate, LONGEST_MILLISECONDS, false};
    int64_t effort = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
    struct tasks tasks = bulkhead_measure_tasks(gate);
    bool is_held_by_kernel = gate->has_cgroup && gate->limits.memory_bytes;
    if (bulkhead_cause_is_set(gate->cause) || has_too_many_tasks(&look, tasks.all) ||
        (!is_held_by_kernel && (is_over_memory_limit(&look) || is_using_up_memory(&look))) ||
        is_over_disk_limit(&look) || is_using_up_disk(&look)) {
        watch->next_look = milliseconds_now() + SHORTEST_MILLISECONDS;
        if (end(gate)) bulkhead_watch_stop(watch);
        return;
    }
    effort = look.is_urgent ? 0 : nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) - effort;
    watch->next_look = milliseconds_now() + (int64_t)larger(larger(look.milliseconds, SHORTEST_MILLISECONDS), (uint64_t)effort * REST_FACTOR / 1000000);
    clockid_t clock;
    if (clock_getcpuclockid(gate->helper, &clock) != 0) return;
    int64_t before = watch->work;
    watch->work = nanoseconds_on(clock);
    // A declared limit has to hold even against what takes next to no processor time: reserving disk space, and starting a
    // program that the gate doesn't hear of.
    bool may_miss_program = gate->may_have_programs && !gate->hears_of_programs;
    bool has_limit = gate->limits.processes || (gate->limits.memory_bytes && !is_held_by_kernel);
    if (gate->limits.temporary_bytes || (may_miss_program && has_limit)) return;
    watch->is_idle = watch->work - before < IDLE_NANOSECONDS && tasks.processes <= 1 && await_work(gate, clock);
}

void bulkhead_watch_start(struct gate *gate) {
    for (struct writable_path *writable = gate->holdings.writable_paths; writable; writable = writable->next) note_free_space(writable, &(struct temporary_files){0});
    gate->watch.is_on = true;
    gate->watch.memory = UINT64_MAX;
    gate->watch.next_look = milliseconds_now() + FIRST_LOOK_MILLISECONDS;
}

void bulkhead_watch_wake(struct watch *watch) {
    // A process that is starting has yet to do anything.
    if (watch->is_idle) watch->next_look = (int64_t)larger((uint64_t)watch->next_look, (uint64_t)milliseconds_now() + SHORTEST_MILLISECONDS);
    watch->is_idle = false;
}

int bulkhead_watch_continue(struct gate *gate) {
    struct watch *watch = &gate->watch;
    if (watch->is_on && !watch->is_idle && milliseconds_now() >= watch->next_look) look(gate);
    if (!watch->is_on || watch->is_idle) return -1;
    int64_t left = watch->next_look - milliseconds_now();
    return left < 0 ? 0 : (int)left;
}

void bulkhead_watch_stop(struct watch *watch) {
    bulkhead_close(&watch->lifeline);
    if (watch->has_timer) syscall(SYS_timer_delete, watch->timer);
    watch->is_on = watch->has_timer = false;
}
