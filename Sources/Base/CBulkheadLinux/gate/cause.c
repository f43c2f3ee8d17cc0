#define _GNU_SOURCE
#include "cause.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../system/cgroups.h"

#define OVER_LIMIT "It ran out of memory, under its memory limit of %" PRIu64 " MiB."

struct cause {
    atomic_int owners;
    atomic_bool is_set, is_counting;
    char text[bulkhead_cause_bytes];
    uint64_t cgroup_limit;
    /// At the start: the kills for memory in its control group, and how many this process had put down to a helper.
    uint64_t kills, explained;
    struct cgroup group;
};

/// Helpers that share a control group share its count, and one kill accounts for only one of them.
static _Atomic uint64_t explained;

// A kill for memory looks like any other, so a rise in this is the evidence. The top group has only the machine's count.
static uint64_t count_kills(const struct cgroup *group) {
    char text[SETTING_BYTES];
    bool has_own = *group->folder && bulkhead_read_setting(group->folder, group->is_version_2 ? "memory.events" : "memory.oom_control", text);
    return has_own || bulkhead_read_setting("/proc", "vmstat", text) ? bulkhead_number_after(text, "\noom_kill ") : 0;
}

static bool has_reached_limit(const struct cgroup *group) {
    if (group->is_version_2) return bulkhead_read_number(group->folder, "memory.events", "\noom ") > 0;
    uint64_t limit = bulkhead_read_number(group->folder, "memory.limit_in_bytes", "");
    return bulkhead_read_number(group->folder, "memory.max_usage_in_bytes", "") > limit - limit / 32;
}

struct cause *bulkhead_cause_make(void) {
    struct cause *cause = calloc(1, sizeof *cause);
    if (cause) cause->owners = 1;
    return cause;
}

void bulkhead_cause_start_counting(struct cause *cause, int helper, uint64_t cgroup_limit) {
    if (cause->is_counting) return;
    cause->cgroup_limit = cgroup_limit;
    cause->explained = explained;
    cause->group = bulkhead_cgroup_of(helper, "memory");
    cause->kills = count_kills(&cause->group);
    cause->is_counting = true;
}

bool bulkhead_cause_is_abandoned(const struct cause *cause) { return cause->owners == 1; }

struct cause *bulkhead_cause_share(struct cause *cause) { return atomic_fetch_add(&cause->owners, 1), cause; }

void bulkhead_cause_release(struct cause *cause) {
    if (cause && atomic_fetch_sub(&cause->owners, 1) == 1) free(cause);
}

bool bulkhead_cause_set(struct cause *cause, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause->text, sizeof cause->text, format, arguments);
    va_end(arguments);
    return cause->is_set = true;
}

bool bulkhead_cause_set_memory_limit(struct cause *cause, uint64_t limit) { return bulkhead_cause_set(cause, OVER_LIMIT, limit >> 20); }

bool bulkhead_cause_is_set(const struct cause *cause) { return cause->is_set; }

void bulkhead_cause_explain(const struct cause *cause, char text[bulkhead_cause_bytes]) {
    if (cause->is_set) return (void)strcpy(text, cause->text);
    if (!cause->is_counting) return;
    uint64_t of_others = cause->cgroup_limit ? 0 : explained - cause->explained;
    if (count_kills(&cause->group) <= cause->kills + of_others) return;
    if (!cause->cgroup_limit) explained++;
    if (cause->cgroup_limit && has_reached_limit(&cause->group)) {
        snprintf(text, bulkhead_cause_bytes, OVER_LIMIT, cause->cgroup_limit >> 20);
    } else {
        strcpy(text, "The kernel killed it, because the machine or a control group had run out of memory.");
    }
}
