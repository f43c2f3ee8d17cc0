// What the parts of a launch share.
#pragma once

#include <linux/filter.h>

#include "gate/gate.h"
#include "spawn_confined.h"
#include "unsanitized.h"
#include "view.h"

enum { MOST_PROGRAM_FOLDERS = 64 };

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
    char notice[1024];
};

/// Opens the path of a rule with O_PATH, as `bulkhead_confinement_allow` describes.
int bulkhead_open_rule_path(const char *path, bool follow);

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

enum { LAUNCH_STACK_BYTES = 128 << 10 };

/// It is in memory that the launcher shares with its new processes until they exec.
struct launch {
    const struct bulkhead_spawn_request *request;
    /// A copy for the child to fill in, if it has any steps.
    struct sock_filter *filter;
    size_t filter_steps;
    uint32_t key[3];
    /// A socket pair over which the child sends the listener for its gate, or -1.
    int courier[2];
    bool has_listener;
    /// Whether Landlock lets it read its /proc, so that the gate needn't hear of each file that it opens.
    bool has_whole_proc;
    /// The launcher's /proc, or -1.
    int outer_proc;
    /// Names the helper's own network namespace, or is 0 if it has none.
    uint64_t network;
    pid_t keeper_id;
    /// The keeper's end of `result.lifeline`.
    int far_lifeline;
    /// Whether a filter of the launcher's would kill the child for `capset`, or the keeper for `seccomp`.
    bool is_capset_fatal, is_seccomp_fatal;
    /// The top of the child's stack.
    char *stack;
    struct bulkhead_spawn_result result;
};

/// Returns `value`, unless it is negative. Then it records the failure and ends the calling process.
long bulkhead_launch_check(struct launch *launch, const char *call, long value);

/// It allocates nothing, and returns -1 on failure.
long bulkhead_write_file(int folder, const char *path, const char *text);

/// Records a failure in the launcher itself.
void bulkhead_launch_fail(struct launch *launch, const char *call, int error);

/// Whether the gate has to open files for writing in the helper's private /tmp or /dev/shm.
bool bulkhead_has_guarded_ground(const struct launch *launch);

/// Installs the launch's filter in the calling process, and sends its listener over `courier` if it has one.
void bulkhead_install_filter(struct launch *launch, pid_t pid, int courier);

/// Confines the calling process and executes the program. `launch->result.pid` is its ID as the launcher counts, or 0
/// if it has no other.
int bulkhead_become_program(void *launch);

struct namespaces;

/// Starts the program under a keeper, and fills `launch->result`. With `namespaces`, the keeper is in new ones.
void bulkhead_start_kept(struct launch *launch, struct namespaces *namespaces);

/// Has the keeper's reaper ask why its program was killed. It takes over `cause`.
void bulkhead_keeper_set_cause(struct bulkhead_keeper *keeper, struct cause *cause);

/// The same as `bulkhead_start_kept`, in new namespaces. Returns false if the machine doesn't allow them.
bool bulkhead_start_apart(struct launch *launch);

/// For a keeper: sets its namespaces up, starts the program, and returns its ID there.
int bulkhead_start_in_namespaces(struct namespaces *namespaces);
