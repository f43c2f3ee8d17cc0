// What a confinement holds for each layer of the sandbox, which a launch then applies.
#pragma once

#include "confinement.h"
#include "holdings.h"
#include "view.h"

enum { MOST_PROGRAM_FOLDERS = 64 };

/// One of a template's rules, which each of its forks makes again. The path follows, with no null.
struct noted_rule {
    uint64_t device, inode;
    enum bulkhead_access access;
    uint32_t path_bytes;
};

struct bulkhead_confinement {
    struct bulkhead_choices choices;
    struct bulkhead_abilities abilities;
    /// The gate takes these over, if the launch has one.
    struct holdings holdings;
    /// With no Landlock, these are -1 and 0, and the error says why.
    int ruleset, landlock_version, landlock_error;
    struct view view;
    /// The permissions' paths, which a private /tmp may come to lie above.
    struct grant *grants;
    /// Whether it may have a gate that can read the paths it names.
    bool can_ask;
    /// Whether a permission names something in /proc.
    bool grants_proc;
    /// Descriptors that have to stay open for the rules on them to hold.
    int *held;
    size_t held_count;
    /// The folders from which it may run programs.
    struct identity {
        dev_t device;
        ino_t inode;
    } program_folders[MOST_PROGRAM_FOLDERS];
    size_t program_folder_count;
    bool allows_writing;
    char *noted_rules;
    size_t noted_bytes;
    char notice[1024];
};

/// Opens the path of a rule with O_PATH, as `bulkhead_confinement_allow` describes.
int bulkhead_open_rule_path(const char *path, bool follow);

/// Grants a template the folder of its forks' temporary folders. No fork gets that rule. Returns -1 and sets errno on failure.
int bulkhead_confinement_allow_forks(struct bulkhead_confinement *confinement, const char *folder);

/// Grants the /proc that the caller sees: its folders if the helper runs programs and, with `is_whole`, its files.
/// It allocates nothing. Returns -1 and sets errno on failure.
int bulkhead_confinement_allow_proc(const struct bulkhead_confinement *confinement, bool is_whole);

/// For a launch with neither namespaces nor a gate that could open files in /proc. Returns whether it may go ahead, and
/// says what is wrong in the notice.
bool bulkhead_confinement_settle_proc(struct bulkhead_confinement *confinement);

/// Says in the notice what namespaces leave open for want of Landlock, if anything.
void bulkhead_confinement_note_gaps(struct bulkhead_confinement *confinement);

/// Says in the notice why only seccomp is left. `call` and `error` are how namespaces failed, if they were tried.
void bulkhead_confinement_note_lack(struct bulkhead_confinement *confinement, const char *call, int error);
