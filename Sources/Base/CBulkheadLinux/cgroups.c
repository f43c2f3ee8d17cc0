// What control groups say of a process.
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "confinement.h"
#include "system_calls.h"

static bool read_text(const char *path, char *text, size_t size) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    ssize_t count = read(file, text, size - 1);
    close(file);
    text[count > 0 ? count : 0] = '\0';
    return count > 0;
}

static bool read_setting(const char *folder, const char *name, char *text, size_t size) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path && read_text(path, text, size);
}

/// No quota reads as "max" in version 2 of control groups, and as -1 in version 1.
static bool is_tight(const char *root, const char *group, bool is_version_2) {
    char folder[PATH_MAX], quota[64], period[64], *rest = period;
    int length = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s", root, is_version_2 ? "" : "/cpu", group);
    if (length >= (int)sizeof folder) return false;
    if (!read_setting(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", quota, sizeof quota)) return false;
    long allowed = strtol(quota, is_version_2 ? &rest : NULL, 10);
    if (allowed <= 0) return false;
    if (!is_version_2 && !read_setting(folder, "cpu.cfs_period_us", period, sizeof period)) return false;
    return allowed / 2 < strtol(rest, NULL, 10);
}

/// Takes lines of "number:controllers:path" off `rest` up to the next that may have this controller, and returns its
/// path, or null.
static char *next_group(char **rest, const char *controller, bool *is_version_2) {
    for (char *line; (line = strsep(rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line) continue;
        if ((*is_version_2 = !*controllers)) return line;
        for (char *name; (name = strsep(&controllers, ","));) {
            if (strcmp(name, controller) == 0) return line;
        }
    }
    return NULL;
}

bool bulkhead_has_tight_quota(const char *root) {
    char groups[4096], *rest = groups;
    bool is_version_2;
    if (!read_setting(root, "proc/self/cgroup", groups, sizeof groups)) return false;
    for (char *group; (group = next_group(&rest, "cpu", &is_version_2));) {
        // A group is bound by those above it. In a container, only the top one may be there to read.
        for (char *slash = group + strlen(group); slash; slash = strrchr(group, '/')) {
            *slash = '\0';
            if (is_tight(root, group, is_version_2)) return true;
        }
    }
    return false;
}

/// A limit of the process's own group, if that has `name` in its name. It is 0 if there is none.
static long long own_limit(int process, const char *name, const char *controller, const char *setting_1,
                           const char *setting_2) {
    char folder[PATH_MAX], groups[4096], limit[64], *rest = groups;
    bool is_version_2;
    snprintf(folder, sizeof folder, "/proc/%d", process);
    if (!read_setting(folder, "cgroup", groups, sizeof groups)) return 0;
    for (char *group; (group = next_group(&rest, controller, &is_version_2));) {
        if (!strrchr(group, '/') || !strstr(strrchr(group, '/'), name)) continue;
        snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s%s", is_version_2 ? "." : controller, group);
        if (!read_setting(folder, is_version_2 ? setting_2 : setting_1, limit, sizeof limit)) continue;
        // No limit reads as "max" or, in version 1, as -1 or nearly the largest number.
        long long number = atoll(limit);
        if (number > 0 && number < 1LL << 62) return number;
    }
    return 0;
}

bool bulkhead_has_memory_cgroup(int process, const char *name) {
    return own_limit(process, name, "memory", "memory.limit_in_bytes", "memory.max") > 0;
}

bool bulkhead_can_limit_memory(bool as_user) {
    char folder[PATH_MAX], names[512];
    // A user's manager has only the controllers that it has been delegated, and on version 1 none.
    snprintf(folder, sizeof folder, "/sys/fs/cgroup/user.slice/user-%u.slice/user@%u.service", geteuid(), geteuid());
    if (!as_user || access(folder, F_OK) < 0) strcpy(folder, "/sys/fs/cgroup");
    if (read_setting(folder, "cgroup.controllers", names, sizeof names)) return strstr(names, "memory");
    return !as_user && access("/sys/fs/cgroup/memory/memory.limit_in_bytes", F_OK) == 0;
}

struct bulkhead_scope_limits bulkhead_own_scope_limits(void) {
    return (struct bulkhead_scope_limits){
        .limits_memory_or_processor = bulkhead_has_memory_cgroup(getpid(), ".scope") ||
                                      own_limit(getpid(), ".scope", "cpu", "cpu.cfs_quota_us", "cpu.max") > 0,
        .tasks = own_limit(getpid(), ".scope", "pids", "pids.max", "pids.max"),
    };
}
