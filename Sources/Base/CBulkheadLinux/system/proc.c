#define _GNU_SOURCE
#include "proc.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_among(const char *names, const char *name, size_t length) {
    for (size_t size; (size = strcspn(names, " ")); names += size + (names[size] == ' ')) {
        if (size == length && memcmp(names, name, length) == 0) return true;
    }
    return false;
}

bool bulkhead_proc_is_public(const char *name, size_t length) {
    return is_among("buddyinfo cgroups config.gz consoles cpuinfo crypto devices diskstats dma execdomains filesystems "
                    "loadavg meminfo misc partitions pressure softirqs stat swaps sys uptime version vmstat zoneinfo",
                    name, length);
}

// Not `net`, which is the network's. Nor `mem`, `pagemap`, `stack` and their like, which show more to a privileged opener.
bool bulkhead_proc_is_harmless(const char *name, size_t length) {
    return is_among("auxv cgroup children cmdline comm coredump_filter cpuset environ fd gid_map io limits loginuid maps "
                    "mountinfo mounts numa_maps oom_score oom_score_adj sched schedstat smaps smaps_rollup stat statm "
                    "status task uid_map",
                    name, length);
}

static struct proc_entry *list_private_entries(void) {
    enum { MOST_ENTRIES = 256 };
    DIR *top = opendir("/proc");
    struct proc_entry *entries = top ? calloc(MOST_ENTRIES + 1, sizeof *entries) : NULL;
    size_t count = 0;
    // The processes come last.
    for (struct dirent *entry; entries && count < MOST_ENTRIES && (entry = readdir(top)) && !isdigit(*entry->d_name);) {
        size_t length = strlen(entry->d_name);
        if (*entry->d_name == '.' || entry->d_type == DT_LNK || length >= sizeof entries->name) continue;
        if (bulkhead_proc_is_public(entry->d_name, length)) continue;
        memcpy(entries[count].name, entry->d_name, length);
        entries[count++].is_folder = entry->d_type == DT_DIR;
    }
    if (top) closedir(top);
    return entries;
}

const struct proc_entry *bulkhead_proc_private_entries(void) {
    static _Atomic(struct proc_entry *) known;
    struct proc_entry *entries = atomic_load(&known), *first = NULL;
    if (entries || !(entries = list_private_entries()) || atomic_compare_exchange_strong(&known, &first, entries)) return entries;
    free(entries);
    return first;
}
