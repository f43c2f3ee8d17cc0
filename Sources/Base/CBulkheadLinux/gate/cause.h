// Why a helper was killed, which its exit status doesn't say. Its gate and its launcher share one of these.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "spawn_confined.h"

struct cause;

/// Returns null if there is no memory.
struct cause *bulkhead_cause_make(void);
struct cause *bulkhead_cause_share(struct cause *cause);
void bulkhead_cause_release(struct cause *cause);

/// For the gate: whether the launcher has released it, and so has reaped the helper.
bool bulkhead_cause_is_abandoned(const struct cause *cause);

/// Notes how many processes the kernel has killed for memory so far, unless that has been done. `cgroup_limit` is the
/// helper's memory limit if its control group has that, and otherwise 0.
void bulkhead_cause_start_counting(struct cause *cause, int helper, uint64_t cgroup_limit);

/// The gate calls one of these once, before it kills the helper. They return true.
__attribute__((format(printf, 2, 3))) bool bulkhead_cause_set(struct cause *cause, const char *format, ...);
bool bulkhead_cause_set_memory_limit(struct cause *cause, uint64_t limit);
bool bulkhead_cause_is_set(const struct cause *cause);

/// For a helper that SIGKILL has ended: writes a sentence, or nothing if neither the gate nor want of memory did that.
void bulkhead_cause_explain(const struct cause *cause, char text[bulkhead_cause_bytes]);
