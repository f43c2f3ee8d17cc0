// Prepares and starts a helper. A host and a unit's supervisor both use this, so a helper gets the same from each.
#pragma once

#include "spawn_confined.h"
#include "template.h"

#pragma clang assume_nonnull begin

/// The arguments of `bulkhead_confinement_allow`.
struct bulkhead_rule {
    const char *_Nullable path;
    enum bulkhead_access access;
    bool follow;
    int file;
};

/// A file or a folder that the host has granted at run time.
struct bulkhead_chosen_path {
    /// Empty for the folder that has none.
    const char *name;
    struct bulkhead_rule rule;
    /// Whether the helper has to reach it through a descriptor, because its own path leads elsewhere. The rule's path is
    /// then that descriptor's.
    bool is_passed;
};

/// A list that ends with a null. A null list is empty.
typedef const char *_Nullable const *_Nullable bulkhead_strings;

/// All that it points to is borrowed, and so are its descriptors, each of which is -1 for none.
struct bulkhead_plan {
    const char *_Nullable executable;
    bool is_confined, is_enhanced, has_network;
    /// Whether it may have what a sanitizer's runtime needs, which includes the default level's system calls.
    bool is_sanitized;
    /// What its temporary folder's name has after the prefix, or null if it has no such folder.
    const char *_Nullable temporary_family;
    /// The names of the launcher's variables that it gets, besides those that every helper does.
    bulkhead_strings variables;
    /// Whether the launcher's environment is a unit's, whose BULKHEAD_ variables and SWIFT_BACKTRACE are for the helper.
    bool passes_unit_variables;
    /// These apply afterwards, in order. Each is NAME=value, or a NAME to remove.
    bulkhead_strings settings;
    const char *_Nullable signers;
    /// The names of files in the launcher's CREDENTIALS_DIRECTORY.
    bulkhead_strings credentials;
    /// A /tmp or /dev/shm that a manager has made the helper's own.
    bulkhead_strings private_folders;
    /// These are absolute, and are made if they are missing.
    const char *_Nullable state_folder, *_Nullable runtime_folder;
    const struct bulkhead_rule *_Nullable rules;
    size_t rule_count;
    const struct bulkhead_chosen_path *_Nullable chosen;
    size_t chosen_count;
    int input, socket, broker, client_description;
    /// The rest are as in `bulkhead_spawn_request`.
    struct bulkhead_resource_limits limits;
    int admission;
    uint64_t own_network;
    bool has_cgroup;
    /// Unless this is 0, the helper is a template. It then has no socket, broker or client.
    unsigned most_forks;
};

struct bulkhead_failure {
    /// The call that failed with `error`, or null if the advice says all.
    char *_Nullable call;
    int error;
    /// Whether the kernel can't confine the helper. The advice then says all.
    bool lacks_sandbox;
    /// Whether only a template can't be had. The advice then completes "… because".
    bool lacks_forks;
    /// Whole sentences, or null.
    char *_Nullable advice;
};

struct bulkhead_helper {
    /// The caller reaps it, and closes its lifeline.
    struct bulkhead_spawn_result process;
    /// Nonblocking pipes from its standard output and its standard error, which the caller closes.
    int printed, errors;
    /// What a missing layer leaves open, or null.
    char *_Nullable notice;
    struct bulkhead_failure failure;
    char *_Nullable temporary_folder;
    /// Null unless it has to last as long as the helper.
    struct bulkhead_confinement *_Nullable confinement;
    struct bulkhead_template *_Nullable as_template;
};

/// Returns true once the helper has been executed. Otherwise there is no process and no pipe, and `failure` says why.
bool bulkhead_start_helper(const struct bulkhead_plan *plan, struct bulkhead_helper *helper);

/// The same for a fork of a template that is ready. `broker` may be -1. Any thread may call it.
bool bulkhead_fork_helper(struct bulkhead_template *source, int socket, int broker, struct bulkhead_helper *helper);

/// Removes the temporary folder of a helper that has been reaped or has failed to start, and frees its memory.
void bulkhead_release_helper(struct bulkhead_helper helper);

/// Makes the missing folders above a path, for their owner alone.
void bulkhead_make_parents(const char *path);

#pragma clang assume_nonnull end
