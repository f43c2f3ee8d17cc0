// The program that a unit runs. It confines the helper, ends it when its host asks or hangs up, and reports how it
// ended: a host can do none of these to a process of the manager's. docs/wire.md gives its protocol.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "spawn_confined.h"

struct path_rule {
    const char *path;
    enum bulkhead_access access;
    bool follow;
    /// The file that it is for, if that is open already, or -1.
    int file;
};

struct options {
    const char *executable;
    /// The hash of the sandbox and permissions that the unit was written from.
    const char *confinement;
    /// "enhanced", "standard" or "unconfined".
    const char *sandbox;
    const char *name;
    /// Where an empty root shows the machine's /etc/localtime.
    const char *zone_link;
    /// The helper's LD_LIBRARY_PATH, if it must not be the supervisor's too.
    const char *library_path;
    /// Below the folder of all services' state.
    const char *state_folder;
    const char *runtime_folder;
    /// For a shared helper that uses other points, the datagram socket that starts its broker.
    const char *broker;
    bool network, wants_temporary_folder, may_choose_folder, may_write_chosen_folder;
    /// Whether a shared helper may stay, with no host, for as long as it says that it has work.
    bool may_stay;
    /// Each ends with a null.
    const char **variables, **settings, **credentials, **private_folders;
    /// Whether the unit asks for a network of its own, and what names that network if it has been given one.
    bool wants_own_network;
    uint64_t own_network;
    struct bulkhead_resource_limits limits;
    struct path_rule *rules;
    size_t rule_count;
};

/// What a host sends with its request. Each descriptor is -1 if it sent none.
struct request {
    int socket, broker, client_description, variables, folder, signers;
    bool folder_is_writable;
    /// For a helper of its own: the unit's, lowered by any that the host asks for.
    struct bulkhead_resource_limits limits;
    /// Which file the host has verified, or "-".
    char stamp[64];
};

enum { TAIL_BYTES = 32 << 10, LINE_BYTES = 8 << 10, STATUS_BYTES = 2 << 10 };

/// One of the helper's output streams, on its way to the journal.
struct output {
    int pipe;
    char line[LINE_BYTES];
    size_t count;
    /// What the pipe held when the helper ended.
    char *rest;
    size_t rest_count;
};

/// What a host is told when there is no helper for it any more: a line that says why, and then text.
struct report {
    char bytes[TAIL_BYTES + 128 + bulkhead_cause_bytes];
    size_t count;
};

struct helper {
    /// -1 while there is no process.
    int lifeline;
    struct bulkhead_keeper *keeper;
    /// Only if it has to last as long as the helper.
    struct bulkhead_confinement *confinement;
    unsigned layers;
    bool was_killed, was_signalled;
    /// Once it has been reaped, its exit status or signal.
    int status;
    struct bulkhead_usage usage;
    struct output printed, errors;
    /// Of the file that it was started from.
    char stamp[64];
    const char *name;
    /// Null if it has none.
    char *temporary_folder;
    int temporary_lock;
    char tail[TAIL_BYTES];
    size_t tail_count;
};

// helper.c

/// On failure it fills `report` and returns false.
bool helper_start(struct helper *helper, const struct options *options, const struct request *request,
                  struct report *report);
/// Whether the file that a helper is started from is the one that the host has verified. If not, it fills `report`.
bool helper_is_verified(const struct helper *helper, const struct request *request, struct report *report);
/// Copies what the helper has written to its standard error to the journal, and keeps the end of it.
void helper_relay_errors(struct helper *helper);
void helper_relay_printed(struct helper *helper);
void helper_kill(struct helper *helper);
/// Reaps a helper that has ended, and ends the programs that it started.
void helper_reap(struct helper *helper, struct report *report);
/// Follows `helper_reap` once the hosts have been told, since they wait only a moment and the journal may be slow.
void helper_clear_up(struct helper *helper);

/// Fills a report of why the helper can't be run, and logs it.
__attribute__((format(printf, 3, 4))) void refuse(struct report *report, const char *kind, const char *format, ...);

// request.c

enum request_state { REQUEST_NOT_YET, REQUEST_HUNG_UP, REQUEST_REFUSED, REQUEST_READ };

struct request request_empty(const struct options *options);
/// A refusal fills `report`. Whatever the result, the caller must close the request.
enum request_state request_read(struct request *request, int control, const struct options *options,
                                struct report *report);
void request_close(struct request *request);
/// Lowers `limits` to those in `text`, which has seven numbers with commas between. Returns false if it doesn't.
bool tighten_limits(struct bulkhead_resource_limits *limits, const char *text);

// grants.c

/// What is known only at launch. It is what a direct launch gives, from the unit's environment and the host's request.
struct grants {
    char **environment;
    size_t variable_count;
    struct path_rule *rules;
    size_t rule_count;
    /// The chosen folder, if the helper can reach it only through its descriptor, or -1.
    int folder;
};

/// On failure it fills `report` and returns false. Whatever the result, the caller must release them. `home` is the
/// helper's temporary folder, or null.
bool grants_make(struct grants *grants, const struct options *options, const struct request *request, const char *home,
                 struct report *report);
void grants_release(struct grants *grants);
/// Keeps the helper from making a missing writable path in one of the unit's private folders, where it would vanish.
void bar_missing_paths(const struct options *options);

// replaced.c

/// Notes what the unit's granted paths lead to, before a helper is given them.
void mark_granted_files(const struct options *options);
/// Whether one of those has been replaced since.
bool is_granted_file_replaced(const struct options *options);

// output.c

/// Logs each line that these bytes complete or, if there are none, what is left.
void output_log(struct output *output, const char *name, const char *bytes, size_t count);

// notices.c

#define CRASH_MESSAGE_ID "5b1c7a0e9d3f4c62a8e14f6b2d90c7a3"

/// Sets the line that `systemctl status` shows.
void notify_status(const char *line);
/// Has a broker started. Returns the helper's end of a connection to it, or -1.
int summon_broker(const char *path);
/// For a helper that has been reaped.
void log_crash(const struct helper *helper);

// serve.c

/// Serves the hosts that connect to a listening socket with one helper, or the host of a connected socket with its own.
void serve(const struct options *options, int socket, bool shared);

// access.c

/// Lets the named users connect to the socket at `path`, besides its owner and its group. Returns an exit status.
int allow_users(const char *path, char *const *names, size_t count);
