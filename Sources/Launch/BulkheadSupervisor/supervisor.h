// The program that a unit runs. It confines the helper, ends it when its host asks or hangs up, and reports how it
// ended: a host can do none of these to a process of the manager's. docs/wire.md gives its protocol.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "helper_output.h"
#include "start_helper.h"

struct options {
    /// What the unit gives every helper that it starts. Each of its lists is there, even if it is empty.
    struct bulkhead_plan plan;
    /// The hash of the sandbox and permissions that the unit was written from.
    const char *confinement;
    const char *name;
    /// For a shared helper that uses other points, the datagram socket that starts its broker.
    const char *broker;
    /// What a host may grant at run time, each as in "folder:read:NAME" or "file:write:NAME".
    bulkhead_strings choices;
    /// Whether a shared helper may stay, with no host, for as long as it says that it has work.
    bool may_stay;
    /// Whether the unit asks for a network of its own.
    bool wants_own_network;
    /// 0 unless a host may ask for a template. The unit's own limits then have room for so many forks.
    unsigned most_forks;
};

/// What a host sends with its request. Each descriptor is -1 if it sent none.
struct request {
    int socket, broker, client_description, variables, signers, names;
    struct chosen {
        int file;
        bool is_writable;
        /// It is in the unit's options.
        const char *name;
    } chosen[bulkhead_most_chosen];
    size_t chosen_count;
    /// For a helper of its own: the unit's, lowered by any that the host asks for.
    struct bulkhead_resource_limits limits;
    /// Which file the host has verified, or "-".
    char stamp[64];
    bool wants_template;
};

enum { STATUS_BYTES = 2 << 10 };

/// What a host is told when there is no helper for it any more: a line that says why, and then text.
struct report {
    char bytes[bulkhead_tail_bytes + 128 + bulkhead_cause_bytes];
    size_t count;
};

struct helper {
    /// Its lifeline is -1 while there is no process.
    struct bulkhead_helper started;
    bool was_killed, was_signalled;
    /// For a fork: whether it has gone with its template, which is no crash of its own.
    bool has_lost_template;
    /// Once it has been reaped, its exit status or signal.
    int status;
    struct bulkhead_usage usage;
    struct bulkhead_output printed, errors;
    /// Of the file that it was started from.
    char stamp[64];
    const char *name;
};

static const struct helper no_helper = {.started = {.process.lifeline = -1, .printed = -1, .errors = -1}};

static inline bool helper_is_running(const struct helper *helper) { return helper->started.process.lifeline >= 0; }

// helper.c

/// On failure it fills `report` and returns false.
bool helper_start(struct helper *helper, const struct options *options, const struct request *request,
                  struct report *report);
/// The same for a fork, which is then not running.
void helper_fork(struct helper *fork, const struct helper *template, int socket, int broker, struct report *report);
/// Whether the file that a helper is started from is the one that the host has verified. If not, it fills `report`.
bool helper_is_verified(const struct helper *helper, const struct request *request, struct report *report);
/// Copies some of what the helper has written to the journal. It closes a pipe that has ended.
void helper_relay(struct helper *helper, struct bulkhead_output *output, int *pipe);
void helper_kill(struct helper *helper);
/// Reaps a helper that has ended, and ends the programs that it started.
void helper_reap(struct helper *helper, struct report *report);
/// Follows `helper_reap` once the hosts have been told, since they wait only a moment and the journal may be slow.
void helper_clear_up(struct helper *helper);

// request.c

enum request_state { REQUEST_NOT_YET, REQUEST_HUNG_UP, REQUEST_REFUSED, REQUEST_READ };

struct request request_empty(const struct options *options);
/// A refusal fills `report`. Whatever the result, the caller must close the request.
enum request_state request_read(struct request *request, int control, const struct options *options,
                                struct report *report);
void request_close(struct request *request);
/// Reads a memfd of the host's into `text`, and ends that with a null. Returns its length, or 0 if it isn't sealed.
size_t read_sealed(int file, char *text, size_t size);
bool is_unix_stream(int descriptor);
/// Lowers `limits` to those in `text`, which has seven numbers with commas between. Returns false if it doesn't.
bool tighten_limits(struct bulkhead_resource_limits *limits, const char *text);

// replaced.c

/// Notes what the unit's granted paths lead to, before a helper is given them.
void mark_granted_files(const struct options *options);
/// Whether one of those has been replaced since.
bool is_granted_file_replaced(const struct options *options);

// notices.c

/// Fills a report of why the helper can't be run, and logs it.
__attribute__((format(printf, 3, 4))) void refuse(struct report *report, const char *kind, const char *format, ...);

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

// forks.c

/// Takes over a template that has been started, and its host's two sockets. It returns when the template has ended.
void serve_forks(const struct helper *template, int control, int requests, int signals);

// access.c

/// Lets the named users connect to the socket at `path`, besides its owner and its group. Returns an exit status.
int allow_users(const char *path, char *const *names, size_t count);
