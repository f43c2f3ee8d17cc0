// Builds an answer from libprotobuf-c's messages, and sends it.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "call.h"
#include "system_calls.h"

typedef Bulkhead__Wire__Value value;

struct member {
    struct member *next;
    const char *name;
    bulkhead_result *result;
};

struct bulkhead_result {
    bulkhead_call *call;
    /// For a file or a buffer it has the descriptor, and for a list or a record only the kind, until it is sent.
    value value;
    struct member *first, **last;
    size_t count;
};

static bulkhead_result *make(bulkhead_call *call, value contents) {
    bulkhead_result *result = bulkhead_allocate(call, 1, sizeof *result);
    contents.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&bulkhead__wire__value__descriptor);
    *result = (bulkhead_result){.call = call, .value = contents, .last = &result->first};
    return result;
}

#define MAKE(kind, ...) make(call, (value){.kind_case = VALUE(kind), __VA_ARGS__})

static ProtobufCBinaryData copy(bulkhead_call *call, const void *bytes, size_t count) {
    return (ProtobufCBinaryData){count, (uint8_t *)bulkhead_copy_text(call, bytes, count)};
}

bulkhead_result *bulkhead_boolean(bulkhead_call *call, bool truth) { return MAKE(BOOLEAN, .boolean = truth); }
bulkhead_result *bulkhead_integer(bulkhead_call *call, int64_t number) { return MAKE(INTEGER, .integer = number); }
bulkhead_result *bulkhead_float(bulkhead_call *call, double number) { return MAKE(FLOAT64, .float64 = number); }
bulkhead_result *bulkhead_list(bulkhead_call *call) { return MAKE(LIST, .list = NULL); }
bulkhead_result *bulkhead_record(bulkhead_call *call) { return MAKE(RECORD, .record = NULL); }

bulkhead_result *bulkhead_unsigned(bulkhead_call *call, uint64_t number) {
    if (number <= INT64_MAX) return bulkhead_integer(call, (int64_t)number);
    return MAKE(UNSIGNED_INTEGER, .unsigned_integer = number);
}

bulkhead_result *bulkhead_text(bulkhead_call *call, const char *text, size_t length) {
    return MAKE(TEXT, .text = copy(call, text, length));
}

bulkhead_result *bulkhead_data(bulkhead_call *call, const void *bytes, size_t count) {
    return MAKE(DATA, .data = copy(call, bytes, count));
}

static bulkhead_result *cannot_make(bulkhead_call *call, const char *what) {
    bulkhead_refuse(call, FAILURE(BAD_REPLY), "can't make a %s: %s", what, strerror(errno));
    return NULL;
}

bulkhead_result *bulkhead_file(bulkhead_call *call, int descriptor) {
    int own = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (own < 0) return cannot_make(call, "SharedFile");
    bulkhead_hold_descriptor(call, own);
    return MAKE(FILE, .file = (uint32_t)own);
}

bulkhead_result *bulkhead_buffer(bulkhead_call *call, const void *bytes, size_t count) {
    // RLIMIT_DATA doesn't count a memfd, so the call holds as much private address space, which it never touches.
    void *reservation = count ? mmap(NULL, count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : NULL;
    if (reservation == MAP_FAILED) return cannot_make(call, "SharedBuffer within the helper's MemoryLimit");
    if (reservation) bulkhead_hold_mapping(call, reservation, count);
    int memory = bulkhead_memfd("bulkhead-buffer");
    if (memory < 0) return cannot_make(call, "SharedBuffer");
    bulkhead_hold_descriptor(call, memory);
    for (size_t done = 0; done < count;) {
        ssize_t length = write(memory, (const char *)bytes + done, count - done);
        if (length < 0 && errno != EINTR) return cannot_make(call, "SharedBuffer");
        if (length > 0) done += (size_t)length;
    }
    return bulkhead_seal(memory) < 0 ? cannot_make(call, "SharedBuffer") : MAKE(BUFFER, .buffer = (uint32_t)memory);
}

static bulkhead_result *add(bulkhead_result *container, const char *name, bulkhead_result *result) {
    bulkhead_call *call = container->call;
    if (container->value.kind_case != (name ? VALUE(RECORD) : VALUE(LIST))) {
        bulkhead_refuse(call, FAILURE(BAD_REPLY), name ? "bulkhead_set needs a record" : "bulkhead_append needs a list");
    }
    struct member *member = *container->last = bulkhead_allocate(call, 1, sizeof *member);
    *member = (struct member){NULL, name ? bulkhead_copy_text(call, name, strlen(name)) : NULL, result};
    container->last = &member->next;
    container->count++;
    return container;
}

bulkhead_result *bulkhead_append(bulkhead_result *list, bulkhead_result *element) { return add(list, NULL, element); }

bulkhead_result *bulkhead_set(bulkhead_result *record, const char *name, bulkhead_result *result) {
    return add(record, name, result);
}

// Sending

struct packer {
    bulkhead_call *call;
    Bulkhead__Wire__Body body;
    /// A search tree of `struct key`.
    void *keys;
    int descriptors[bulkhead_most_descriptors];
    size_t descriptor_count;
};

struct key {
    const char *name;
    uint32_t index;
};

static int compare_keys(const void *one, const void *other) {
    return strcmp(((const struct key *)one)->name, ((const struct key *)other)->name);
}

static uint32_t key_for(struct packer *packer, const char *name) {
    struct key **known = tfind(&(struct key){name, 0}, &packer->keys, compare_keys);
    if (known) return (*known)->index;
    size_t count = packer->body.n_names++;
    if ((count & (count - 1)) == 0) {
        packer->body.names = bulkhead_checked(reallocarray(packer->body.names, 2 * count + 1, sizeof *packer->body.names));
    }
    packer->body.names[count] = (ProtobufCBinaryData){strlen(name), (uint8_t *)name};
    struct key *key = bulkhead_checked(malloc(sizeof *key));
    *key = (struct key){name, (uint32_t)count};
    bulkhead_checked(tsearch(key, &packer->keys, compare_keys));
    return key->index;
}

/// If the host would refuse it, this answers the call with the reason.
static value *pack(struct packer *packer, const bulkhead_result *result, uint64_t depth) {
    bulkhead_call *call = packer->call;
    value *packed = bulkhead_allocate(call, 1, sizeof *packed);
    *packed = result ? result->value : (value)BULKHEAD__WIRE__VALUE__INIT;
    if (packed->kind_case >= VALUE(FILE)) {
        if (packer->descriptor_count == call->host_limits->descriptors) {
            return bulkhead_refuse(call, FAILURE(REPLY_TOO_LARGE), "it has too many files and buffers"), NULL;
        }
        packer->descriptors[packer->descriptor_count] = (int)packed->file;
        packed->file = (uint32_t)packer->descriptor_count++;
    }
    bool is_record = packed->kind_case == VALUE(RECORD);
    if (!is_record && packed->kind_case != VALUE(LIST)) return packed;
    if (depth >= call->host_limits->nesting) return bulkhead_refuse(call, FAILURE(BAD_REPLY), "it is nested too deep"), NULL;

    value **values = bulkhead_allocate(call, result->count, sizeof *values);
    uint32_t *keys = is_record ? bulkhead_allocate(call, result->count, sizeof *keys) : NULL;
    size_t count = 0;
    for (const struct member *member = result->first; member && !call->is_answered; member = member->next, count++) {
        if (is_record) keys[count] = key_for(packer, member->name);
        values[count] = pack(packer, member->result, depth + 1);
    }
    if (is_record) {
        bulkhead__wire__record__init(packed->record = bulkhead_allocate(call, 1, sizeof *packed->record));
        packed->record->n_keys = packed->record->n_values = count;
        packed->record->keys = keys;
        packed->record->values = values;
    } else {
        bulkhead__wire__list__init(packed->list = bulkhead_allocate(call, 1, sizeof *packed->list));
        packed->list->n_values = count;
        packed->list->values = values;
    }
    return packed;
}

static void send_final(bulkhead_call *call, envelope final, const struct packer *packer) {
    if (call->is_answered) return;
    call->is_answered = true;
    final.session = call->frame->envelope->session;
    final.call = call->frame->envelope->call;
    final.descriptors = packer ? (uint32_t)packer->descriptor_count : 0;
    bulkhead_write_frame(&final, packer ? &packer->body : NULL, packer ? packer->descriptors : NULL);
}

static void answer(bulkhead_call *call, envelope final, const bulkhead_result *result) {
    if (call->is_answered) return;
    struct packer packer = {.call = call, .body = BULKHEAD__WIRE__BODY__INIT};
    value *packed = pack(&packer, result, 0);
    packer.body.n_values = 1;
    packer.body.values = &packed;
    size_t size = call->is_answered ? 0 : bulkhead__wire__body__get_packed_size(&packer.body);
    if (size > call->host_limits->message_bytes) {
        bulkhead_refuse(call, FAILURE(REPLY_TOO_LARGE), "a message of %zu bytes is over the limit", size);
    }
    send_final(call, final, result ? &packer : NULL);
    tdestroy(packer.keys, free);
    free(packer.body.names);
}

void bulkhead_reply(bulkhead_call *call, bulkhead_result *result) {
    envelope final = BULKHEAD__WIRE__ENVELOPE__INIT;
    final.kind = ENVELOPE(REPLY);
    answer(call, final, result);
}

/// Bytes that aren't UTF-8 would end the connection, so they become question marks.
static ProtobufCBinaryData as_text(bulkhead_call *call, const char *text) {
    ProtobufCBinaryData result = copy(call, text, strnlen(text, 4096));
    for (uint8_t *start = result.data, *end = start + result.len; start < end;) {
        size_t length = bulkhead_character_length(start, end);
        if (length == 0) *start = '?';
        start += length;
    }
    return result;
}

static envelope failure(bulkhead_call *call, Bulkhead__Wire__Envelope__Failure reason, const char *detail) {
    const char *const starts[] = {
        [FAILURE(THROWN)] = "The call of",
        [FAILURE(BAD_ARGUMENTS)] = "Can't decode the arguments of",
        [FAILURE(BAD_REPLY)] = "Can't send the result of",
        [FAILURE(REPLY_TOO_LARGE)] = "Can't send the result of",
        [FAILURE(TIMED_OUT)] = "Can't start",
        [FAILURE(UNKNOWN_METHOD)] = "Can't call",
    };
    ProtobufCBinaryData method = call->frame->envelope->method;
    char text[4096];
    snprintf(text, sizeof text, "%s '%.200s'%s: %s", starts[reason], bulkhead_copy_text(call, method.data, method.len),
             reason == FAILURE(THROWN) ? " failed" : "", detail);
    envelope final = BULKHEAD__WIRE__ENVELOPE__INIT;
    final.kind = ENVELOPE(FAILURE);
    final.failure = reason;
    final.text = as_text(call, text);
    return final;
}

__attribute__((format(printf, 3, 0))) static void fail(bulkhead_call *call, Bulkhead__Wire__Envelope__Failure reason,
                                                       const char *format, va_list arguments) {
    if (call->is_answered) return;
    char detail[2048];
    vsnprintf(detail, sizeof detail, format, arguments);
    send_final(call, failure(call, reason, detail), NULL);
}

void bulkhead_refuse(bulkhead_call *call, Bulkhead__Wire__Envelope__Failure reason, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail(call, reason, format, arguments);
    va_end(arguments);
}

void bulkhead_fail(bulkhead_call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail(call, FAILURE(THROWN), format, arguments);
    va_end(arguments);
}

void bulkhead_throw(bulkhead_call *call, const char *type, bulkhead_result *error) {
    envelope final = failure(call, FAILURE(THROWN), type);
    final.error_type = as_text(call, type);
    answer(call, final, error);
}
