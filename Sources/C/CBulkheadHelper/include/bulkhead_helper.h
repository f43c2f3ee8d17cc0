// For writing a Bulkhead helper in C, with no Swift runtime. docs/other-languages.md has an example.
//
// Calls are handled one at a time, on the thread that calls `bulkhead_serve`. All that is read from a call or made for
// it belongs to the call, and lasts until its handler returns. If memory runs out, the process aborts.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Serving

/// Says, at file scope, that this executable serves a point. Each argument is a string literal that needs no escaping in
/// JSON. A helper that has resources or asks for permissions has a sidecar manifest instead.
#define BULKHEAD_EXTENSION(point, bundle_identifier, name)                                                   \
    BULKHEAD_NOTE_(__LINE__, "{\"point\":\"" point "\",\"bundleIdentifier\":\"" bundle_identifier "\",\"name\":\"" name \
                             "\",\"resources\":[]}")

typedef struct bulkhead_call bulkhead_call;

typedef struct {
    /// The Swift name with its labels, as in "wordCount(in:limit:)" or "echo(_:)".
    const char *name;
    /// If it returns without answering, the reply is empty, as for a method that returns nothing.
    void (*handler)(bulkhead_call *call);
} bulkhead_method;

/// Serves the host until it goes, and returns a status to exit with. The list ends with a null name.
int bulkhead_serve(const bulkhead_method *methods);

// Reading

/// A part of a call's arguments. Its fields are private.
typedef struct {
    bulkhead_call *call_;
    const uint8_t *start_, *end_;
    uint64_t bits_;
    int field_;
} bulkhead_value;

typedef enum {
    BULKHEAD_NIL,
    BULKHEAD_BOOLEAN,
    BULKHEAD_INTEGER,
    BULKHEAD_FLOAT,
    BULKHEAD_TEXT,
    BULKHEAD_DATA,
    BULKHEAD_LIST,
    BULKHEAD_RECORD,
    BULKHEAD_FILE,
    BULKHEAD_BUFFER,
    /// Something that this library doesn't read, such as an integer of more than 64 bits.
    BULKHEAD_OTHER,
} bulkhead_kind;

/// An argument or a field that is missing is nil.
bulkhead_value bulkhead_argument(bulkhead_call *call, size_t index);
bulkhead_value bulkhead_field(bulkhead_value record, const char *name);
bulkhead_kind bulkhead_kind_of(bulkhead_value value);

/// A place in a list or a record. Its fields are private.
typedef struct {
    bulkhead_value rest_;
    const uint8_t *keys_, *keys_end_;
} bulkhead_cursor;

// If the value is of another kind or doesn't fit, each of these answers the call with an error that says so, and returns
// false. That error tells the caller that the call has not run, so read the arguments first.

bool bulkhead_read_boolean(bulkhead_value value, bool *result);
bool bulkhead_read_integer(bulkhead_value value, int64_t *result);
bool bulkhead_read_unsigned(bulkhead_value value, uint64_t *result);
bool bulkhead_read_float(bulkhead_value value, double *result);
/// It is UTF-8 with a NUL after it, and may have others in it. `length` may be null.
bool bulkhead_read_text(bulkhead_value value, const char **text, size_t *length);
bool bulkhead_read_data(bulkhead_value value, const void **bytes, size_t *count);
/// A SharedFile. The call closes the descriptor, so `dup` it to keep it.
bool bulkhead_read_file(bulkhead_value value, int *descriptor);
/// A SharedBuffer, mapped for reading.
bool bulkhead_read_buffer(bulkhead_value value, const void **bytes, size_t *count);
bool bulkhead_read_list(bulkhead_value value, bulkhead_cursor *elements);
bool bulkhead_read_record(bulkhead_value value, bulkhead_cursor *fields);

/// Returns false at the end. For a record it also sets `name`, unless that is null.
bool bulkhead_next(bulkhead_cursor *cursor, bulkhead_value *value, const char **name);

// Answering

/// A part of an answer. Null stands for nil.
typedef struct bulkhead_result bulkhead_result;

// Each of these copies what it is given.

bulkhead_result *bulkhead_boolean(bulkhead_call *call, bool value);
bulkhead_result *bulkhead_integer(bulkhead_call *call, int64_t value);
bulkhead_result *bulkhead_unsigned(bulkhead_call *call, uint64_t value);
bulkhead_result *bulkhead_float(bulkhead_call *call, double value);
/// It must be UTF-8.
bulkhead_result *bulkhead_text(bulkhead_call *call, const char *text, size_t length);
bulkhead_result *bulkhead_data(bulkhead_call *call, const void *bytes, size_t count);
/// If the descriptor or the memory can't be had, these two answer the call with an error.
bulkhead_result *bulkhead_file(bulkhead_call *call, int descriptor);
bulkhead_result *bulkhead_buffer(bulkhead_call *call, const void *bytes, size_t count);
bulkhead_result *bulkhead_list(bulkhead_call *call);
bulkhead_result *bulkhead_record(bulkhead_call *call);

/// These return the list or the record. Setting a name twice makes an answer that the host refuses.
bulkhead_result *bulkhead_append(bulkhead_result *list, bulkhead_result *element);
bulkhead_result *bulkhead_set(bulkhead_result *record, const char *name, bulkhead_result *value);

// Only a call's first answer counts, and it is sent at once.

void bulkhead_reply(bulkhead_call *call, bulkhead_result *result);
/// The host throws a BulkheadError with the code `remote` and this message.
__attribute__((format(printf, 2, 3))) void bulkhead_fail(bulkhead_call *call, const char *format, ...);
/// The host throws the value as the Codable error type of this name, as in "ParseError" or "Parser.Failure".
void bulkhead_throw(bulkhead_call *call, const char *type, bulkhead_result *error);

#define BULKHEAD_NOTE_(line, json) BULKHEAD_NOTE_AT_(line, json)
#define BULKHEAD_NOTE_AT_(line, json)                                                         \
    __attribute__((section(".note.bulkhead"), used, aligned(4))) static const struct {        \
        uint32_t owner_size, size, type;                                                      \
        char owner[12], contents[(sizeof(json) + 2) / 4 * 4];                                 \
    } bulkhead_note_##line = {sizeof "Bulkhead", sizeof(json) - 1, 0x10002, "Bulkhead", json}

#ifdef __cplusplus
}
#endif
