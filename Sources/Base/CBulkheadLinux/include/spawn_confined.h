// Starts a program that is confined before its first instruction.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "confinement.h"

/// A helper's last descriptors are for the files and folders that its host has chosen.
enum { bulkhead_first_chosen = 6, bulkhead_most_chosen = 8, bulkhead_inherited_count = bulkhead_first_chosen + bulkhead_most_chosen };

/// Of a unit, and of a host's request to its supervisor. The two must have the same.
enum { bulkhead_unit_version = 2 };

/// The PATH of a helper that may run programs. Debian's /usr/bin/chromium is a script that won't start without
/// /etc/chromium.d, where API keys are kept, so the browser itself comes first.
#define BULKHEAD_HELPER_PATH "/usr/local/sbin:/usr/local/bin:/usr/lib/chromium:/usr/sbin:/usr/bin:/sbin:/bin"

/// What a user unit has in place of a credential that was not supplied.
#define BULKHEAD_NO_CREDENTIAL "bulkhead-no-credential"

/// The `failed_call` if the helper needs a gate, and can't have one.
#define BULKHEAD_GATE_CALL "seccomp (for a listener)"

/// Constants that a seccomp filter may compare with, and that each launch replaces.
enum bulkhead_placeholder : uint32_t {
    /// The new process's ID.
    bulkhead_placeholder_pid = 0x7B1D0001,
    /// Three random words, which only the launch's own `execve` carries in its unused fourth to sixth arguments.
    bulkhead_placeholder_key0 = 0x7B1D0002,
    bulkhead_placeholder_key1 = 0x7B1D0003,
    bulkhead_placeholder_key2 = 0x7B1D0004,
};

/// Calls that a filter leaves open, by returning SECCOMP_RET_TRACE with one of these. Each launch replaces that, to
/// allow them, refuse them or ask the gate, according to the layers that it turns out to have.
enum bulkhead_matter : uint32_t {
    bulkhead_matter_threads,
    bulkhead_matter_metadata,
    bulkhead_matter_writability,
    bulkhead_matter_signals,
    bulkhead_matter_groups,
    bulkhead_matter_loopback,
    bulkhead_matter_listening,
    bulkhead_matter_connecting,
    bulkhead_matter_granted_sockets,
    bulkhead_matter_binding,
    bulkhead_matter_reading,
    bulkhead_matter_writing,
    bulkhead_matter_creating,
    bulkhead_matter_making,
    bulkhead_matter_starting,
    bulkhead_matter_datagrams,
    bulkhead_matter_interfaces,
    bulkhead_matter_netlink_binding,
    bulkhead_matter_socket_names,
    bulkhead_matter_unix_sockets,
};

/// `socket(AF_UNIX, SOCK_STREAM, bulkhead_granted_socket + N)` returns a connection to the Nth granted socket.
enum { bulkhead_granted_socket = 0x7B1E0000, bulkhead_granted_socket_mask = 0x7FFF0000 };

enum { bulkhead_cause_bytes = 160 };

/// What a process and those that it has waited for have used. The peak is at least the size of the process that started it.
struct bulkhead_usage {
    int64_t processor_microseconds, peak_bytes;
    /// Whether it is a fork, whose peak owes nothing to its launcher's size.
    bool is_peak_its_own;
    /// A sentence, if it was killed for using too much. Otherwise it is empty.
    char cause[bulkhead_cause_bytes];
};

/// What a helper and its programs may use together beyond the memory limit that each has.
enum { bulkhead_memory_allowance = 64 << 20 };

/// Each is 0 for none. A limit that the caller already has is only ever lowered.
struct bulkhead_resource_limits {
    uint64_t memory_bytes, processor_seconds, open_files, file_bytes, threads, processes, temporary_bytes;
};

/// See template.h.
struct bulkhead_template;

struct bulkhead_spawn_request {
    const char *_Nullable path;
    const char *_Nullable const *_Nullable arguments;
    const char *_Nullable const *_Nullable environment;
    /// The working directory, or null to keep the caller's.
    const char *_Nullable directory;
    /// These become its first descriptors, apart from any that are -1. No other is inherited.
    int descriptors[bulkhead_inherited_count];
    /// A descriptor that stays open for as long as the program runs, even if the caller closes its own, or -1.
    int held;
    /// Whether it is a helper. A gate then watches what it uses, and the kernel kills it before its host if memory runs out.
    bool is_helper;
    /// Whether the caller's control group is this helper's alone, and holds it to `limits.memory_bytes`.
    bool has_cgroup;
    /// Whether the caller is a helper, and this is one of its programs.
    bool is_helpers_program;
    /// Names the caller's network namespace if that has only loopback and is for this helper alone. Otherwise it is 0.
    uint64_t own_network;
    struct bulkhead_resource_limits limits;
    /// Null to run unconfined. With one, the process also loses its capabilities, its core dumps and the means to gain
    /// privileges, and `filter` applies.
    struct bulkhead_confinement *_Nullable confinement;
    /// A classic BPF program for seccomp.
    const void *_Nullable filter;
    size_t filter_bytes;
    /// A socket, or -1. The new process sends its ID there and waits for a byte, which is 1 if another thread has put it
    /// in a control group.
    int admission;
    /// Null unless it is a template. Limits that the kernel keeps for all of a helper's processes together then have room
    /// for `most_forks` more helpers.
    struct bulkhead_template *_Nullable as_template;
    unsigned most_forks;
};

/// A process that stands between the caller and the program: see keeper.c.
struct bulkhead_keeper;

struct bulkhead_spawn_result {
    int pid;
    /// A socket. If the caller closes it, or dies, the program is killed. It becomes readable when the program has ended.
    int lifeline;
    /// A fork has the second in place of a keeper of its own.
    struct bulkhead_keeper *_Nullable keeper;
    struct cause *_Nullable fork;
    unsigned layers;
    /// The system call that failed, or null. After a failure there is no process, no keeper and no lifeline.
    const char *_Nullable failed_call;
    int error;
    /// Whether it failed because the kernel can't confine it.
    bool lacks_sandbox;
};

struct bulkhead_spawn_result bulkhead_spawn(const struct bulkhead_spawn_request *_Nonnull request);

/// Kills the program and its group. All else that it started is killed too, unless it is an unconfined helper.
void bulkhead_end(int lifeline);

/// Whether the lifeline is readable.
bool bulkhead_has_ended(int lifeline);

/// Waits for the program and its keeper to end, and frees that. Returns true with the program's exit status or signal in `value`, or false
/// if the keeper was killed and something else has reaped it.
bool bulkhead_reap(const struct bulkhead_spawn_result *_Nonnull process, struct bulkhead_usage *_Nonnull usage,
                   bool *_Nonnull signalled, int *_Nonnull value);

/// Returns null if a helper can have namespaces here. Otherwise it is the call that fails, and errno is set.
const char *_Nullable bulkhead_try_namespaces(void);
