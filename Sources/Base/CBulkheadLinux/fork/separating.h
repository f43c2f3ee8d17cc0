// What a new fork does to become a helper like any other, before it has any input.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

#include "leftovers.h"
#include "messages.h"

/// What a template works out once for all of its forks.
struct separation {
    struct fork_plan plan;
    /// The template's own rules, each with a descriptor for its file.
    struct open_rule *rules;
    size_t rule_count;
    /// The Landlock rules of every fork, if they have no temporary folders. Otherwise it is -1.
    int ruleset;
    struct open_files open_files;
    /// What the template has changed for itself.
    sigset_t signal_mask;
    struct sigaction on_child;
    uint64_t soft_open_files;
};

/// Reads the plan that the launcher has left. Returns -1 and sets errno on failure.
int bulkhead_prepare_separation(struct separation *separation);

/// For a new fork, with its request's descriptors. It ends the process on failure.
void bulkhead_separate(const struct separation *separation, const char *folder_name, const int *descriptors, size_t count);
