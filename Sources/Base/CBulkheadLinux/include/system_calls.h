// Calls that glibc hides behind _GNU_SOURCE or doesn't wrap. Each returns -1 and sets errno on failure.
#pragma once

#include <stdbool.h>
#include <stddef.h>

/// Returns a close-on-exec descriptor above 2 in place of one that isn't. A process that has closed its standard streams
/// may still write to them, or open others in their place. Without room for that, or given -1, it changes nothing.
int bulkhead_off_standard(int descriptor);

/// How the name of a `SharedBuffer`'s memfd starts.
#define BULKHEAD_BUFFER_NAME "bulkhead-buffer-"

int bulkhead_pipe(int ends[_Nonnull 2]);
/// Its name ends with a dash and the caller's ID, so that a launcher can tell whose memory it is.
int bulkhead_memfd(const char *_Nonnull name);
int bulkhead_pidfd_open(int process);

/// A number that no other process has had since the machine started. It is 0 before Linux 6.9.
unsigned long bulkhead_pidfd_serial(int pidfd);

/// Closes a descriptor unless it is -1, and sets it to that.
void bulkhead_close(int *_Nonnull descriptor);

/// Forbids any change to a memfd's size or contents.
int bulkhead_seal(int memfd);

/// Whether it is ordinary memory whose size and contents can't change, so that reading a mapping of it can't fault.
bool bulkhead_is_sealed(int descriptor);

/// The same two, for a memfd whose bytes may still change.
int bulkhead_seal_size(int memfd);
bool bulkhead_has_sealed_size(int descriptor);

/// Whether it is a pipe or a file in memory. Unlike `fstat`, this can't wait for a file system.
bool bulkhead_is_pipe_or_memory(int descriptor);

/// Whether it is an unnamed pipe or a memfd, which Landlock doesn't govern.
bool bulkhead_is_nameless(int descriptor);

/// `dup3`, close-on-exec: makes `descriptor` a copy of `source`.
int bulkhead_replace(int descriptor, int source);

/// Swaps two paths in one step.
int bulkhead_exchange(const char *_Nonnull first, const char *_Nonnull second);

/// Returns a descriptor that stands for a folder without opening it.
int bulkhead_open_path(const char *_Nonnull path);

/// How many bytes a socket or a pipe has yet to be read.
long bulkhead_unread_bytes(int socket);

char *_Nullable *_Nullable bulkhead_environment(void);

/// Whether this process runs under AddressSanitizer or ThreadSanitizer.
bool bulkhead_is_sanitized(void);

/// `memcpy`, for memory that may have AddressSanitizer's padding in it.
void bulkhead_copy_padded(void *_Nonnull to, const void *_Nonnull from, size_t count);

bool bulkhead_contains(const void *_Nullable bytes, size_t count, const char *_Nonnull text);

/// How many cores this thread may run on; at least 1.
int bulkhead_usable_cores(void);

/// Whether a control group holds this process to less than two cores' time.
/// `root` goes before each path that it reads.
bool bulkhead_has_tight_quota(const char *_Nonnull root);

/// `poll`. Returns whether there is input, or its end.
bool bulkhead_wait_for_input(int descriptor, int milliseconds);

/// A signal's name without "SIG", or null.
const char *_Nullable bulkhead_signal_name(int signal);

/// Sets the stack size of threads that don't choose one.
void bulkhead_set_default_stack_size(size_t bytes);

void bulkhead_name_thread(const char *_Nonnull name);

/// Makes standard output write each line as it is printed, even to a pipe.
void bulkhead_flush_output_by_line(void);

/// Calls `visit` with each PT_NOTE segment that this process has loaded.
void bulkhead_visit_loaded_notes(
    void (*_Nonnull visit)(const void *_Nonnull start, size_t count, size_t alignment, void *_Nonnull context),
    void *_Nonnull context);

bool bulkhead_is_main_thread(void);
