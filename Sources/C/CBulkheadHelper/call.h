// What the parts of the library share.
#pragma once

#include "bulkhead_helper.h"
#include "passing.h"
#include "wire.pb-c.h"

#define ENVELOPE(name) BULKHEAD__WIRE__ENVELOPE__KIND__##name
#define FAILURE(name) BULKHEAD__WIRE__ENVELOPE__FAILURE__##name
#define VALUE(name) BULKHEAD__WIRE__VALUE__KIND_##name

typedef Bulkhead__Wire__Envelope envelope;

/// In the order of BULKHEAD_LIMITS.
struct limits {
    uint64_t message_bytes, nesting, window_calls, window_bytes, sessions, descriptors, window_descriptors, buffer_bytes;
};

/// A frame that has been read.
struct frame {
    envelope *envelope;
    uint8_t *bytes;
    const uint8_t *body, *body_end;
    int descriptors[bulkhead_most_descriptors];
    size_t descriptor_count;
    /// More were sent than this process had room for.
    bool lost_descriptors;
};

struct name {
    const uint8_t *start;
    size_t length;
    /// The number of the last record that used it.
    size_t record;
    /// A copy that ends in NUL, once one has been asked for.
    const char *text;
};

struct bulkhead_call {
    const struct frame *frame;
    /// What this side receives, and what the host does.
    const struct limits *limits, *host_limits;
    struct name *names;
    size_t name_count;
    uint64_t buffer_bytes;
    bool is_answered;
    struct holding *holdings;
};

// frames.c

enum { HOST_SOCKET = 3 };

/// Returns false at the end of the connection, with `complaint` set if the host broke a rule. Either way, the caller
/// releases the frame.
bool bulkhead_read_frame(struct frame *frame, const struct limits *limits, const char **complaint);
void bulkhead_release_frame(struct frame *frame);
/// If the host has gone, the next read says so. `body` may be null.
void bulkhead_write_frame(const envelope *envelope, const Bulkhead__Wire__Body *body, const int *descriptors);

// holdings.c. The call releases each of these when it ends.

void *bulkhead_checked(void *memory);
/// It is zeroed.
void *bulkhead_allocate(bulkhead_call *call, size_t count, size_t size);
char *bulkhead_copy_text(bulkhead_call *call, const void *bytes, size_t count);
void bulkhead_hold_descriptor(bulkhead_call *call, int descriptor);
void bulkhead_hold_mapping(bulkhead_call *call, void *start, size_t count);
void bulkhead_release_holdings(bulkhead_call *call);

// parsing.c

/// Checks the structure of the call's whole body, and finds its names. Returns what is wrong with it, or null.
const char *bulkhead_check_body(bulkhead_call *call);
/// Takes the next of a body's, list's or record's values off `rest`. It trusts the check.
bool bulkhead_take_value(bulkhead_value *rest, bulkhead_value *value);
/// The keys of a record, or the numbers of a packed array.
bulkhead_value bulkhead_packed_part(bulkhead_value container);
bool bulkhead_take_varint(const uint8_t **start, const uint8_t *end, uint64_t *result);
/// The length of the UTF-8 character at the start of these bytes, or 0 if there is none.
size_t bulkhead_character_length(const uint8_t *start, const uint8_t *end);
bool bulkhead_is_utf8(const uint8_t *start, const uint8_t *end);

// answering.c

__attribute__((format(printf, 3, 4))) void bulkhead_refuse(bulkhead_call *call, Bulkhead__Wire__Envelope__Failure reason,
                                                           const char *format, ...);
