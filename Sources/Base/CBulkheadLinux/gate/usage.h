// Measures what no limit of the kernel's covers on every machine: what a helper and its programs use together.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct gate;

struct tasks {
    /// The first counts threads too.
    uint64_t all, processes;
};

struct tasks bulkhead_measure_tasks(const struct gate *gate);

/// The memory that they have touched, whether private, shared or in temporary files, apart from what others have sent
/// them. A result of up to `enough` may be too high, since finding out is slow.
uint64_t bulkhead_measure_memory(const struct gate *gate, uint64_t enough);

struct temporary_files {
    uint64_t bytes, count;
};

/// It stops soon after `enough` bytes.
struct temporary_files bulkhead_measure_temporary_files(const struct gate *gate, uint64_t enough);
