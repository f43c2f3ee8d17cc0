// Landlock rulesets. Each call returns -1 and sets errno on failure.
#pragma once

#include "confinement.h"

/// Returns a ruleset that denies all that `version` can deny, apart from binding to a TCP port, which seccomp decides,
/// and connecting to one if `network` is set.
int bulkhead_landlock_create(int version, bool network);

/// Rights that a rule may be made without. The bits are the kernel's.
enum { WITHOUT_RUNNING = 1 << 0, WITHOUT_WRITING = 1 << 1, WITHOUT_READING = 1 << 2, WITHOUT_LISTING = 1 << 3 };

int bulkhead_landlock_allow(int ruleset, int version, int file, bool is_folder, enum bulkhead_access access, unsigned without);
