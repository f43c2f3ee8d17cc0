// The program that a unit runs. It confines the helper, ends it when its host asks or hangs up, and reports how it
// ended: a host can do none of these to a process of the manager's. docs/wire.md gives its protocol.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "landlock.h"
#include "spawn_confined.h"

struct path_rule {
    const char *path;
    enum bulkhead_access access;
    bool follow;
};

struct options {
    const char *executable;
    /// The hash of the policy that the unit was written from.
    const char *policy;
    /// "enhanced", "standard" or "unconfined".
    const char *sandbox;
    const char *temporary_folder;
    struct bulkhead_resource_limits limits;
    struct path_rule *rules;
    size_t rule_count;
};

enum { TAIL_BYTES = 32 << 10 };

/// What a host is told when there is no helper for it any more: a line that says why, and then text.
struct report {
    char bytes[TAIL_BYTES + 64];
    size_t count;
};

struct helper {
    /// -1 while there is no process.
    int pidfd;
    int errors;
    int lifeline[2];
    int thread_gate;
    uint64_t thread_limit;
    char tail[TAIL_BYTES];
    size_t tail_count;
};

// helper.c

/// Lowers `limits` to those that `text` starts with, as five numbers with commas between. Returns false if it doesn't.
bool tighten_limits(struct bulkhead_resource_limits *limits, const char *text);
/// Gives the helper `socket` as its descriptor 3. On failure it fills `report` and returns false.
bool helper_start(struct helper *helper, const struct options *options, struct bulkhead_resource_limits limits,
                  int socket, struct report *report);
void helper_answer_thread_gate(struct helper *helper);
/// Copies what the helper has written to its standard error to the journal, and keeps the end of it.
void helper_relay_errors(struct helper *helper);
void helper_kill(const struct helper *helper);
/// Reaps a helper that has ended, and ends the programs that it started.
void helper_reap(struct helper *helper, struct report *report);

/// Fills a report of why the helper can't be run, and logs it.
__attribute__((format(printf, 3, 4))) void refuse(struct report *report, const char *kind, const char *format, ...);

// serve.c

/// Serves the hosts that connect to a listening socket with one helper, or the host of a connected socket with its own.
void serve(const struct options *options, int socket, bool shared);

// access.c

/// Lets the named users connect to the socket at `path`, besides its owner and its group. Returns an exit status.
int allow_users(const char *path, char *const *names, size_t count);
