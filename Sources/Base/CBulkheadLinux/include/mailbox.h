// Two mailboxes in memory that both ends of a connection share, one for each direction. docs/wire.md gives the rules.
// The peer can write anything here at any time, so nothing that is read from them is trusted, or read twice.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { bulkhead_mailbox_bytes = 16 << 10, bulkhead_mailbox_capacity = bulkhead_mailbox_bytes - 128 };

struct bulkhead_mailbox;

/// A memfd with room for two, whose size is sealed. Returns -1 on failure.
int bulkhead_mailboxes_create(void);

/// Returns null unless it is such a memfd, and can be mapped.
void *_Nullable bulkhead_mailboxes_map(int memfd);

void bulkhead_mailboxes_unmap(void *_Nonnull memory);

// For the side that sends. `socket_bytes` is how much it has ever written to the socket.

/// Returns false unless the box is open and empty, and its reader has all that the socket has carried.
bool bulkhead_mailbox_put(struct bulkhead_mailbox *_Nonnull box, const void *_Nonnull bytes, size_t count,
                          uint64_t socket_bytes);
void bulkhead_mailbox_note_sent(struct bulkhead_mailbox *_Nonnull box, uint64_t socket_bytes);

// For the side that reads. `socket_bytes` is how much it has ever read from the socket.

void bulkhead_mailbox_open(struct bulkhead_mailbox *_Nonnull box);

/// Returns false if it is full, and so must be taken from first.
bool bulkhead_mailbox_close(struct bulkhead_mailbox *_Nonnull box);

/// Copies out what it holds, and leaves it open or closed. Returns how much that was.
size_t bulkhead_mailbox_take(struct bulkhead_mailbox *_Nonnull box, void *_Nonnull bytes, bool stays_open);
void bulkhead_mailbox_note_read(struct bulkhead_mailbox *_Nonnull box, uint64_t socket_bytes);

enum bulkhead_mailbox_news { bulkhead_mailbox_nothing, bulkhead_mailbox_closed, bulkhead_mailbox_full, bulkhead_mailbox_see_socket };

/// If there is nothing, it also tells the processor that this is a wait.
enum bulkhead_mailbox_news bulkhead_mailbox_look(struct bulkhead_mailbox *_Nonnull box);
