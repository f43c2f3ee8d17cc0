// What confines one launch, apart from its seccomp filter. Both launchers build it here, so that they agree on which
// layers are used and on when too few are left.
#pragma once

#include <stdbool.h>
#include <stddef.h>

/// The bits are those of `SandboxLayers`, and of a supervisor's `layers` line.
enum {
    bulkhead_layer_seccomp = 1 << 0,
    bulkhead_layer_landlock = 1 << 1,
    bulkhead_layer_namespaces = 1 << 2,
    bulkhead_layer_cgroup = 1 << 3,
};

/// What the operator has put in BULKHEAD_SANDBOX.
struct bulkhead_choices {
    bool no_namespaces, no_cgroup, allow_seccomp_only, allow_whole_proc, allow_sanitizers, allow_core_dumps;
    /// Set if the variable has a word that means nothing.
    const char *_Nullable complaint;
};

struct bulkhead_choices bulkhead_read_choices(void);

/// What a rule allows at a path and beneath it.
enum __attribute__((enum_extensibility(closed))) bulkhead_access {
    bulkhead_access_read_files,  // but not list directories
    bulkhead_access_read,
    bulkhead_access_run,    // and read
    bulkhead_access_write,  // and read, create and remove
    bulkhead_access_link,   // nothing, but a symbolic link there isn't hidden
    bulkhead_access_settings,   // read those parts of a pattern's matches that every user may
    bulkhead_access_temporary,  // write and run, and have sockets there: for a folder that is the helper's alone
    bulkhead_access_connect,    // ask the gate for a connection to the socket there
};

/// The version of Landlock that the kernel offers, or -1 with errno set.
int bulkhead_landlock_version(void);

struct bulkhead_confinement;

struct bulkhead_abilities {
    /// Whether it is at the default level, and so may run programs.
    bool programs;
    /// Whether it has the permission Network.
    bool network;
    /// Whether it is a template. Its forks would share a private /tmp or a loopback interface, so it gets neither.
    bool forks;
};

/// It allows no path yet. Returns null and sets errno on failure.
struct bulkhead_confinement *_Nullable bulkhead_confinement_create(struct bulkhead_choices choices,
                                                                   struct bulkhead_abilities abilities);
void bulkhead_confinement_free(struct bulkhead_confinement *_Nullable confinement);

/// Adds a rule, or returns -1 and sets errno. It skips a path that the caller can't reach, since the helper couldn't
/// either, and with `follow` false one that ends in a symbolic link. No link is followed after a "/./" in the path.
/// Unless `file` is -1, the rule is for that open file, whatever the path leads to by now.
int bulkhead_confinement_allow(struct bulkhead_confinement *_Nonnull confinement, const char *_Nonnull path,
                               enum bulkhead_access access, bool follow, int file);

/// Grants the home within a folder from temporary_folder.h. If the helper runs programs, others there are its /tmp and
/// /dev/shm in namespaces. Returns -1 and sets errno on failure.
int bulkhead_confinement_allow_temporary(struct bulkhead_confinement *_Nonnull confinement, const char *_Nonnull folder);

/// Grants a /tmp or /dev/shm that a manager has made the helper's own. Like the last, it comes after all other rules.
int bulkhead_confinement_allow_private(struct bulkhead_confinement *_Nonnull confinement, const char *_Nonnull place);

/// The version of Landlock that it uses, or 0 for none.
int bulkhead_confinement_landlock(const struct bulkhead_confinement *_Nonnull confinement);

/// Whether seccomp should refuse all writing by path, because no rule allows any and there is no Landlock to say so.
bool bulkhead_confinement_bans_writing(const struct bulkhead_confinement *_Nonnull confinement);

/// Whether it has to be kept for as long as the process that it confines runs.
bool bulkhead_confinement_holds_files(const struct bulkhead_confinement *_Nonnull confinement);

/// After a launch that was refused, or that left a gap, for want of a layer: what is missing and what follows from that.
/// Otherwise it is empty.
const char *_Nonnull bulkhead_confinement_notice(const struct bulkhead_confinement *_Nonnull confinement);

/// What to do about this error of `bulkhead_landlock_version`.
const char *_Nonnull bulkhead_landlock_advice(int error);

/// Whether the process's own control group has this in its name, and has a memory limit.
bool bulkhead_has_memory_cgroup(int process, const char *_Nonnull name);

/// Whether the manager that the caller would ask, the system's or its user's, can limit memory.
bool bulkhead_can_limit_memory(bool as_user);

/// What the caller's own scope holds it to, apart from the limits of the slices above that.
struct bulkhead_scope_limits {
    bool limits_memory_or_processor;
    /// 0 for no limit.
    long long tasks;
};

struct bulkhead_scope_limits bulkhead_own_scope_limits(void);
