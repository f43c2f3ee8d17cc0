// The helper's side of a connection. Each call is answered before the next frame is read, so there is no state to keep
// for sessions, and a cancel always comes too late.
#include <malloc.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "call.h"
#include "extra_filters.h"
#include "template.h"

/// More levels than this might not fit on the stack.
enum { DEEPEST_NESTING = 512 };

enum { PROTOCOL_VERSION = 1 };

static uint64_t least(uint64_t one, uint64_t other) { return one < other ? one : other; }

static struct limits read_limits(const char *text) {
    struct limits limits = {64 << 20, 128, 1024, 128 << 20, 256, 64, 256, 4ULL << 30};
    uint64_t *const fields[] = {
        &limits.message_bytes, &limits.nesting,     &limits.window_calls,       &limits.window_bytes,
        &limits.sessions,      &limits.descriptors, &limits.window_descriptors, &limits.buffer_bytes,
    };
    for (size_t index = 0; index < sizeof fields / sizeof *fields && *text; index++) {
        char *end;
        *fields[index] = strtoull(text, &end, 10);
        text = end + (*end == ',');
    }
    limits.nesting = least(limits.nesting, DEEPEST_NESTING);
    limits.descriptors = least(limits.descriptors, bulkhead_most_descriptors);
    return limits;
}

static void say_hello(const struct limits *limits) {
    envelope hello = BULKHEAD__WIRE__ENVELOPE__INIT;
    hello.kind = ENVELOPE(HELLO);
    hello.version = PROTOCOL_VERSION;
    hello.max_message_bytes = (uint32_t)limits->message_bytes;
    hello.max_nesting = (uint32_t)limits->nesting;
    hello.max_sessions = (uint32_t)limits->sessions;
    hello.max_descriptors = (uint32_t)limits->descriptors;
    hello.window_calls = (uint32_t)limits->window_calls;
    hello.window_bytes = limits->window_bytes;
    hello.window_descriptors = (uint32_t)limits->window_descriptors;
    bulkhead_write_frame(&hello, NULL, NULL);
}

/// Returns what is wrong, unless this side's version is among those that a hello names.
static const char *check_versions(const envelope *hello) {
    static char complaint[160];
    unsigned newest = hello->version, oldest = hello->oldest_version ? hello->oldest_version : newest;
    if (oldest <= PROTOCOL_VERSION && PROTOCOL_VERSION <= newest) return NULL;
    char versions[40];
    snprintf(versions, sizeof versions, oldest == newest ? "version %u" : "versions %u to %u", oldest, newest);
    snprintf(complaint, sizeof complaint, "it speaks %s, and this side speaks version %d. Upgrade the older of the two",
             versions, PROTOCOL_VERSION);
    return complaint;
}

static bool has_passed(uint64_t deadline) {
    struct timespec now;
    return deadline && clock_gettime(CLOCK_MONOTONIC, &now) == 0 &&
           (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec >= deadline;
}

static void handle(bulkhead_call *call, const bulkhead_method *method) {
    const envelope *header = call->frame->envelope;
    ProtobufCBinaryData name = header->method;
    while (method->name && (!name.len || strlen(method->name) != name.len || memcmp(method->name, name.data, name.len))) {
        method++;
    }
    if (has_passed(header->deadline)) return bulkhead_refuse(call, FAILURE(TIMED_OUT), "its deadline has passed.");
    if (!method->name) return bulkhead_refuse(call, FAILURE(UNKNOWN_METHOD), "the helper has no such method.");
    const char *flaw = header->streams                 ? "a helper in C takes no streams"
                       : call->frame->lost_descriptors ? "the helper has too many files open to receive the message's"
                                                       : bulkhead_check_body(call);
    if (flaw) return bulkhead_refuse(call, FAILURE(BAD_ARGUMENTS), "%s", flaw);
    method->handler(call);
    bulkhead_reply(call, NULL);
}

/// Returns false when the connection ends.
static bool receive(const struct frame *frame, const struct limits *limits, struct limits *hosts,
                    const bulkhead_method *methods, const char **complaint) {
    const envelope *header = frame->envelope;
    if ((header->kind == ENVELOPE(HELLO)) == (hosts->message_bytes > 0)) {
        return *complaint = "a hello must be its first frame, and no other", false;
    }
    if (header->kind == ENVELOPE(HELLO)) {
        if ((*complaint = check_versions(header))) return false;
        hosts->message_bytes = least(header->max_message_bytes, limits->message_bytes);
        hosts->nesting = least(header->max_nesting, limits->nesting);
        hosts->descriptors = least(header->max_descriptors, limits->descriptors);
    } else if (header->kind == ENVELOPE(CALL)) {
        bulkhead_call call = {.frame = frame, .limits = limits, .host_limits = hosts};
        handle(&call, methods);
        bulkhead_release_holdings(&call);
    } else if (header->kind == ENVELOPE(REPLY) || header->kind == ENVELOPE(FAILURE)) {
        return *complaint = "it answered a call that is not in flight", false;
    } else if (header->kind == ENVELOPE(ITEM)) {
        return *complaint = "it sent an item that it had no credit for", false;
    }
    return header->kind != ENVELOPE(GOODBYE) || header->session != 0;
}

int bulkhead_serve(const bulkhead_method *methods) {
    // A call holds its message, its result and its reply at once. By default the allocator would hand those back after each
    // large call, and faulting the pages in again would be most of the next one's time.
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
    if (!getenv("BULKHEAD_LIMITS")) {
        fputs("This program is a helper: its host starts it when it is needed. Run the host instead.\n", stderr);
        return 2;
    }
    if (getenv("BULKHEAD_SERVICE_IDLE_MS")) {
        fputs("A helper in C can't be a shared service. Give its point another Lifecycle.\n", stderr);
        return 1;
    }
    bool is_template = bulkhead_take_template_request();
    bool is_set_up = !getenv("BULKHEAD_NO_NEW_CODE") || bulkhead_forbid_new_code(is_template) == 0;
    if (is_set_up && is_template) bulkhead_serve_forks();
    if (!is_set_up || fcntl(HOST_SOCKET, F_SETFD, FD_CLOEXEC) < 0) {
        fprintf(stderr, "Can't set up the helper: %s.\n", strerror(errno));
        return 1;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct limits limits = read_limits(getenv("BULKHEAD_LIMITS")), hosts = {0};
    say_hello(&limits);

    const char *complaint = NULL;
    for (bool goes_on = true; goes_on;) {
        struct frame frame;
        goes_on = bulkhead_read_frame(&frame, &limits, &complaint) && receive(&frame, &limits, &hosts, methods, &complaint);
        bulkhead_release_frame(&frame);
    }
    if (complaint) fprintf(stderr, "The host broke the protocol: %s.\n", complaint);
    return complaint ? 1 : 0;
}
