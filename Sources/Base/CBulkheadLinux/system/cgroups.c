// What control groups say of a process.
#define _GNU_SOURCE
#include "cgroups.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "confinement.h"
#include "files.h"
#include "system_calls.h"

bool bulkhead_read_setting(const char *folder, const char *name, char text[SETTING_BYTES]) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX && bulkhead_read_start(AT_FDCWD, path, text, SETTING_BYTES);
}

uint64_t bulkhead_number_after(const char *text, const char *label) {
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

uint64_t bulkhead_read_number(const char *folder, const char *name, const char *label) {
    char text[SETTING_BYTES];
    return bulkhead_read_setting(folder, name, text) ? bulkhead_number_after(text, label) : 0;
}

/// Each line is "number:controllers:path". Version 2 has the controllers that no line of version 1 names.
static char *find_group(char *lines, const char *controller, bool *is_version_2) {
    char *found = NULL;
    *is_version_2 = true;
    for (char *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && !*controllers) found = line;
        for (char *name; line && (name = strsep(&controllers, ","));) {
            if (strcmp(name, controller) == 0) return *is_version_2 = false, line;
        }
    }
    return found;
}

void bulkhead_visit_cgroups(const char *root, int process, const char *controller, void (*visit)(const struct cgroup *, void *),
                            void *context) {
    char name[32] = "proc/self/cgroup", lines[SETTING_BYTES];
    struct cgroup group = {.is_innermost = true};
    if (process != getpid()) snprintf(name, sizeof name, "proc/%d/cgroup", process);
    char *path = bulkhead_read_setting(root, name, lines) ? find_group(lines, controller, &group.is_version_2) : NULL;
    for (char *slash = !path ? NULL : strcmp(path, "/") == 0 ? path : path + strlen(path); slash; slash = strrchr(path, '/')) {
        *slash = '\0';
        const char *hierarchy = group.is_version_2 ? "" : controller;
        int length = snprintf(group.folder, PATH_MAX, "%s/sys/fs/cgroup%s%s%s", root, *hierarchy ? "/" : "", hierarchy, path);
        if (length >= PATH_MAX || (group.is_innermost && access(group.folder, F_OK) < 0)) continue;
        visit(&group, context);
        group.is_innermost = false;
    }
}

static void keep_innermost(const struct cgroup *group, void *innermost) {
    if (group->is_innermost) *(struct cgroup *)innermost = *group;
}

struct cgroup bulkhead_cgroup_of(int process, const char *controller) {
    struct cgroup group = {.folder = ""};
    bulkhead_visit_cgroups("", process, controller, keep_innermost, &group);
    return group;
}

uint64_t bulkhead_cgroup_limit(const struct cgroup *group, const char *name_1, const char *name_2) {
    // No limit reads as "max" or, in version 1, as -1 or nearly the largest number.
    uint64_t number = *group->folder ? bulkhead_read_number(group->folder, group->is_version_2 ? name_2 : name_1, "") : 0;
    return number < 1ULL << 62 ? number : 0;
}

static void look_for_tight_quota(const struct cgroup *group, void *is_tight) {
    uint64_t allowed = bulkhead_cgroup_limit(group, "cpu.cfs_quota_us", "cpu.max");
    if (!allowed) return;
    uint64_t period = group->is_version_2 ? bulkhead_read_number(group->folder, "cpu.max", " ")
                                          : bulkhead_read_number(group->folder, "cpu.cfs_period_us", "");
    *(bool *)is_tight |= allowed / 2 < period;
}

bool bulkhead_has_tight_quota(const char *root) {
    bool is_tight = false;
    bulkhead_visit_cgroups(root, getpid(), "cpu", look_for_tight_quota, &is_tight);
    return is_tight;
}

/// A limit of the process's own group, if that has `name` in its name. It is 0 if there is none.
static uint64_t own_limit(int process, const char *name, const char *controller, const char *name_1, const char *name_2) {
    struct cgroup group = bulkhead_cgroup_of(process, controller);
    return strstr(basename(group.folder), name) ? bulkhead_cgroup_limit(&group, name_1, name_2) : 0;
}

bool bulkhead_has_memory_cgroup(int process, const char *name) {
    return own_limit(process, name, "memory", "memory.limit_in_bytes", "memory.max") > 0;
}

bool bulkhead_can_limit_memory(bool as_user) {
    char folder[PATH_MAX], names[SETTING_BYTES];
    // A user's manager has only the controllers that it has been delegated, and on version 1 none.
    snprintf(folder, sizeof folder, "/sys/fs/cgroup/user.slice/user-%u.slice/user@%u.service", geteuid(), geteuid());
    if (!as_user || access(folder, F_OK) < 0) strcpy(folder, "/sys/fs/cgroup");
    if (bulkhead_read_setting(folder, "cgroup.controllers", names)) return strstr(names, "memory");
    return !as_user && access("/sys/fs/cgroup/memory/memory.limit_in_bytes", F_OK) == 0;
}

struct bulkhead_scope_limits bulkhead_own_scope_limits(void) {
    return (struct bulkhead_scope_limits){
        .limits_memory_or_processor = bulkhead_has_memory_cgroup(getpid(), ".scope") ||
                                      own_limit(getpid(), ".scope", "cpu", "cpu.cfs_quota_us", "cpu.max") > 0,
        .tasks = (long long)own_limit(getpid(), ".scope", "pids", "pids.max", "pids.max"),
    };
}
