// Unix sockets with descriptors and credentials. No call waits, and each returns -1 and sets errno on failure.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/// The most that the kernel passes with one write.
enum { bulkhead_most_descriptors = 253 };

struct bulkhead_credentials {
    uint32_t user, group;
};

/// What came with some bytes.
struct bulkhead_extras {
    size_t descriptor_count;
    /// More were sent than this process had room for.
    bool lost_descriptors;
    bool has_sender;
    struct bulkhead_credentials sender;
    /// Its process ID in this namespace, or 0.
    int sender_id;
    /// A pidfd, which the caller owns, or -1.
    int sender_process;
};

/// `sendmsg`. The descriptors go with the first byte.
long bulkhead_send(int socket, const void *_Nullable bytes, size_t count, const int *_Nullable descriptors,
                   size_t descriptor_count);

/// The same, for bytes in two parts.
long bulkhead_send_both(int socket, const void *_Nullable bytes, size_t count, const void *_Nullable more,
                        size_t more_count, const int *_Nullable descriptors, size_t descriptor_count);

/// `recvmsg`. `descriptors` must have room for the most. Unless `peek` is -1, the message stays in the socket, and
/// the caller gets copies of at most that many of its descriptors.
long bulkhead_receive(int socket, void *_Nullable bytes, size_t count, int *_Nonnull descriptors,
                      struct bulkhead_extras *_Nonnull extras, int peek);

/// Sends with one descriptor, unless it is -1.
long bulkhead_send_descriptor(int socket, const void *_Nonnull bytes, size_t count, int descriptor);

/// Stores the first descriptor that came with the bytes, or -1, and closes any others.
long bulkhead_receive_descriptor(int socket, void *_Nonnull bytes, size_t count, int *_Nonnull descriptor);

/// `SO_PEERCRED`: who connected, listened or made the pair.
int bulkhead_peer_credentials(int socket, struct bulkhead_credentials *_Nonnull credentials);

/// `SO_PEERPIDFD`: returns a pidfd of that same process. It needs Linux 6.5.
int bulkhead_peer_process(int socket);

/// `SO_PASSCRED` and, from Linux 6.5, `SO_PASSPIDFD`.
void bulkhead_report_sender(int socket, bool on);

int bulkhead_accept(int listener);
