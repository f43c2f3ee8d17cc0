// What a helper may read in /proc: its own processes, and the hardware.
//
// A helper with PID and network namespaces of its own has a /proc in which the rest is covered up. Any other has no
// rule for /proc, and the gate opens files there for it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

/// Whether this entry at the top of /proc describes the hardware or the kernel, and nobody's work.
bool bulkhead_proc_is_public(const char *name, size_t length);

/// Whether a launcher that is more privileged than a process may open this entry of that process's folder for it.
bool bulkhead_proc_is_harmless(const char *name, size_t length);

struct proc_entry {
    char name[32];
    bool is_folder;
};

/// This kernel's other entries at the top of /proc, up to one with no name. Returns null and sets errno on failure.
const struct proc_entry *bulkhead_proc_private_entries(void);
