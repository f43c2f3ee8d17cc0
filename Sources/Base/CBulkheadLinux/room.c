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
    for (int list = 0; list < 2 && used > limit / 2; list++) {
        static const char *const names[2][2] = {{"\ntotal_inactive_file ", "\ntotal_active_file "}, {"\ninactive_file ", "\nactive_file "}};
        uint64_t cached = bulkhead_read_number(group->folder, "memory.stat", names[group->is_version_2][list]);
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
    if (getrlimit(RLIMIT_NPROC, &of_user) == 0) lower(&tasks.room, of_user.rlim_cur);
    bulkhead_visit_cgroups("", getpid(), "pids", limit_tasks, &tasks);
    return tasks.room;
}
