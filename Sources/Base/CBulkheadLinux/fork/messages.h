// What a template and its launcher tell each other, besides the requests in gate/forks.h.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/// A template's descriptors, which in a fork become its connection and its broker.
enum { TEMPLATE_CHANNEL = 3, TEMPLATE_PLAN = 4 };

/// The order of a request's descriptors. The last may be missing.
enum { FORK_LIFELINE, FORK_PRINTED, FORK_ERRORS, FORK_SOCKET, FORK_BROKER, FORK_DESCRIPTORS };

/// The start of a memfd. A `struct noted_rule` follows for each of the template's rules.
struct fork_plan {
    /// The limits that only forks have. A template's own work would count towards them.
    uint64_t processor_seconds, open_files;
    int landlock_version;
    bool has_programs, has_network;
    /// Where the forks' temporary folders are, or nothing.
    char folders[PATH_MAX];
};

// On a fork's lifeline, the fork first sends its own ID as an int, and waits for a byte. If there is no fork, the template
// sends a negative error number. When the fork and its programs have ended, the template sends this.

struct fork_ending {
    int64_t processor_microseconds, peak_bytes;
    int status;
    bool was_signalled;
    /// Whether the template killed it because its lifeline had been shut.
    bool was_dismissed;
};
