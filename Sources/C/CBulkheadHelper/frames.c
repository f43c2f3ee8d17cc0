// Frames on the host's socket. Nothing is read ahead, so descriptors always belong to the frame that is being read.
#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "call.h"

enum { LARGEST_ENVELOPE = 16 << 10 };

static bool should_retry(short event) {
    if (errno == EAGAIN) poll(&(struct pollfd){HOST_SOCKET, event, 0}, 1, -1);
    // The user has as many descriptors in flight as the kernel allows, and nothing says when that ends.
    else if (errno == ETOOMANYREFS) poll(NULL, 0, 5);
    else return errno == EINTR;
    return true;
}

static bool read_exactly(struct frame *frame, uint8_t *bytes, size_t count, const char **complaint) {
    while (count > 0) {
        int descriptors[bulkhead_most_descriptors];
        struct bulkhead_extras extras;
        long length = bulkhead_receive(HOST_SOCKET, bytes, count, descriptors, &extras, -1);
        if (length < 0 && should_retry(POLLIN)) continue;
        if (length <= 0) return false;
        frame->lost_descriptors |= extras.lost_descriptors;
        for (size_t index = 0; index < extras.descriptor_count; index++) {
            if (frame->descriptor_count == bulkhead_most_descriptors) {
                close(descriptors[index]);
                *complaint = "it sent descriptors that no frame counts";
            } else {
                frame->descriptors[frame->descriptor_count++] = descriptors[index];
            }
        }
        if (*complaint) return false;
        bytes += length;
        count -= (size_t)length;
    }
    return true;
}

static bool may_have_body(const envelope *header) {
    return header->kind == ENVELOPE(CALL) || header->kind == ENVELOPE(REPLY) || header->kind == ENVELOPE(FAILURE) ||
           header->kind == ENVELOPE(ITEM) || header->kind == ENVELOPE(END);
}

bool bulkhead_read_frame(struct frame *frame, const struct limits *limits, const char **complaint) {
    *frame = (struct frame){0};
    uint32_t lengths[2];
    if (!read_exactly(frame, (uint8_t *)lengths, sizeof lengths, complaint)) return false;
    size_t head = le32toh(lengths[0]), body = le32toh(lengths[1]);
    if (head > LARGEST_ENVELOPE) return *complaint = "an envelope is over the limit", false;
    if (body > limits->message_bytes) return *complaint = "a message is over the limit", false;

    uint8_t packed[LARGEST_ENVELOPE];
    if (!read_exactly(frame, packed, head, complaint)) return false;
    // An envelope is small and flat, so libprotobuf-c can be trusted with it.
    frame->envelope = bulkhead__wire__envelope__unpack(NULL, head, packed);
    if (!frame->envelope) return *complaint = "an envelope is not a valid protocol buffer", false;
    if (body > 0 && !may_have_body(frame->envelope)) return *complaint = "a control frame has a body", false;

    frame->body = frame->bytes = bulkhead_checked(malloc(body + 1));
    frame->body_end = frame->body + body;
    if (!read_exactly(frame, frame->bytes, body, complaint)) return false;
    size_t counted = frame->envelope->descriptors;
    if (counted > limits->descriptors) return *complaint = "a message has too many descriptors", false;
    if (frame->lost_descriptors ? counted > frame->descriptor_count : counted == frame->descriptor_count) return true;
    return *complaint = "a frame miscounts its descriptors", false;
}

void bulkhead_release_frame(struct frame *frame) {
    for (size_t index = 0; index < frame->descriptor_count; index++) close(frame->descriptors[index]);
    if (frame->envelope) bulkhead__wire__envelope__free_unpacked(frame->envelope, NULL);
    free(frame->bytes);
}

void bulkhead_write_frame(const envelope *envelope, const Bulkhead__Wire__Body *body, const int *descriptors) {
    size_t head = bulkhead__wire__envelope__get_packed_size(envelope);
    size_t rest = body ? bulkhead__wire__body__get_packed_size(body) : 0;
    const uint32_t lengths[2] = {htole32((uint32_t)head), htole32((uint32_t)rest)};
    size_t count = sizeof lengths + head + rest;
    uint8_t *bytes = bulkhead_checked(malloc(count));
    memcpy(bytes, lengths, sizeof lengths);
    bulkhead__wire__envelope__pack(envelope, bytes + sizeof lengths);
    if (body) bulkhead__wire__body__pack(body, bytes + sizeof lengths + head);
    for (size_t sent = 0; sent < count;) {
        long length = bulkhead_send(HOST_SOCKET, bytes + sent, count - sent, descriptors, sent ? 0 : envelope->descriptors);
        if (length < 0 && !should_retry(POLLOUT)) break;
        if (length > 0) sent += (size_t)length;
    }
    free(bytes);
}
