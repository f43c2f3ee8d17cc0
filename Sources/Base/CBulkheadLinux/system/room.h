// How much of the machine is left for this process and its helpers, within the control groups that it is in.
#pragma once

#include <stdint.h>

struct memory_room {
    /// Of the machine or the control group that has the least left. The kernel's caches count as available.
    uint64_t total, available;
};

struct memory_room bulkhead_room_in_memory(void);

/// How many processes and threads a helper could have, if it has `own` now.
uint64_t bulkhead_room_for_tasks(uint64_t own);
