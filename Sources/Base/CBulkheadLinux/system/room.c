#define _GNU_SOURCE
#include "room.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cgroups.h"

static void limit_memory(const struct cgroup *group, void *context) {
    struct memory_room *room = context;
    uint64_t limit = bulkhead_cgroup_limit(group, "memory.limit_in_bytes", "memory.max");
    if (!limit) return;
    uint64_t used = bulkhead_read_number(group->folder, group->is_version_2 ? "memory.current" : "memory.usage_in_bytes", "");
    // The details are slow to come by, and matter only near the limit.
    char details[SETTING_BYTES];
    if (used > limit / 2 && bulkhead_read_setting(group->folder, "memory.stat", details)) {
        // Version 1 doesn't say how much of the kernel's own memory is caches, as most of it usually is.
        uint64_t cached = group->is_version_2
                              ? bulkhead_number_after(details, "\ninactive_file ") + bulkhead_number_after(details, "\nactive_file ") +
                                    bulkhead_number_after(details, "\nslab_reclaimable ")
                              : bulkhead_number_after(details, "\ntotal_inactive_file ") + bulkhead_number_after(details, "\ntotal_active_file ") +
                                    bulkhead_read_number(group->folder, "memory.kmem.usage_in_bytes", "");
        used -= cached < used ? cached : used;
    }
    uint64_t available = used < limit ? limit - used : 0;
    if (available < room->available) *room = (struct memory_room){limit, available};
}

struct memory_room bulkhead_room_in_memory(void) {
    char text[SETTING_BYTES];
    // A hardened unit may have no such file.
    struct memory_room room = {INT64_MAX, INT64_MAX};
    if (bulkhead_read_setting("/proc", "meminfo", text)) {
        room.total = bulkhead_number_after(text, "MemTotal:") << 10;
        room.available = (bulkhead_number_after(text, "MemAvailable:") + bulkhead_number_after(text, "SwapFree:")) << 10;
    }
    bulkhead_visit_cgroups("", getpid(), "memory", limit_memory, &room);
    return room;
}

static void lower(uint64_t *room, uint64_t other) { *room = other < *room ? other : *room; }

struct task_room {
    uint64_t own, room;
};

static void limit_tasks(const struct cgroup *group, void *context) {
    struct task_room *tasks = context;
    uint64_t limit = bulkhead_cgroup_limit(group, "pids.max", "pids.max");
    uint64_t used = limit ? bulkhead_read_number(group->folder, "pids.current", "") : 0;
    if (limit) lower(&tasks->room, tasks->own + (used < limit ? limit - used : 0));
}

uint64_t bulkhead_room_for_tasks(uint64_t own) {
    // A machine can have far more, but is of little use by then.
    enum { AMPLE = 8192 };
    struct task_room tasks = {own, AMPLE};
    struct rlimit of_user;
    if (geteuid() != 0 && getrlimit(RLIMIT_NPROC, &of_user) == 0 && of_user.rlim_cur < INT64_MAX) {
        // The kernel doesn't say how many the user has, so this takes all of the machine's to be the user's, up to a point.
        uint64_t all = bulkhead_read_number("/proc", "loadavg", "/"), others = all > own ? all - own : 0;
        lower(&others, of_user.rlim_cur - of_user.rlim_cur / 4);
        lower(&tasks.room, of_user.rlim_cur - others);
    }
    bulkhead_visit_cgroups("", getpid(), "pids", limit_tasks, &tasks);
    return tasks.room;
}
