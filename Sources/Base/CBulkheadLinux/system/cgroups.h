// Reading control groups, of either version, and the other small files in which the kernel gives numbers.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum { SETTING_BYTES = 8192 };

bool bulkhead_read_setting(const char *folder, const char *name, char text[SETTING_BYTES]);

/// These two give 0 if there is no such label. An empty label gives the first number.
uint64_t bulkhead_number_after(const char *text, const char *label);
uint64_t bulkhead_read_number(const char *folder, const char *name, const char *label);

struct cgroup {
    char folder[PATH_MAX];
    bool is_version_2;
    /// Whether it is the process's own, and not one above that.
    bool is_innermost;
};

/// Calls `visit` with the process's group for a controller, and then with each above it. In a container, only the top one
/// may be there to read. `root` goes before each path.
void bulkhead_visit_cgroups(const char *root, int process, const char *controller,
                            void (*visit)(const struct cgroup *group, void *context), void *context);

/// The innermost of those. Its folder is empty if there is none.
struct cgroup bulkhead_cgroup_of(int process, const char *controller);

/// The setting of one name or the other, according to the version. It is 0 for no limit.
uint64_t bulkhead_cgroup_limit(const struct cgroup *group, const char *name_1, const char *name_2);
