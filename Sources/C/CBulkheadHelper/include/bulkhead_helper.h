// This library lets you write a Bulkhead helper in C, with no Swift runtime. docs/other-languages.md has an example.
//
// The library handles calls one at a time, on the thread that calls `bulkhead_serve`. A handler always runs to its end:
// the host's cancellation doesn't reach it.
// A call that is past its deadline never starts. The library checks a call's whole body, with bounded nesting, before
// its handler runs, and one handler gets all the overloads of its name.
//
// The call owns every value, pointer and file descriptor that you read from it, and every result that you make for it.
// They are valid until the handler returns, and you never free them. If memory runs out, the process aborts.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Serving

/// Declares that this executable serves an extension point.
///
/// Use the macro at file scope. Each argument must be a string literal that needs no escaping in JSON. A helper that
/// has resources or asks for permissions uses a sidecar manifest instead of this macro.
#define BULKHEAD_EXTENSION(point, bundle_identifier, name)                                                   \
    BULKHEAD_NOTE_(__LINE__, "{\"point\":\"" point "\",\"bundleIdentifier\":\"" bundle_identifier "\",\"name\":\"" name \
                             "\",\"resources\":[]}")

/// One call from the host, which is valid until its handler returns.
typedef struct bulkhead_call bulkhead_call;

/// One method of the interface, with the function that handles it.
typedef struct {
    /// The method's Swift name with its argument labels, as in "wordCount(in:limit:)" or "echo(_:)".
    const char *name;
    /// The function that serves a call of the method.
    ///
    /// If the handler returns without answering, the library sends an empty reply, as for a method that returns
    /// nothing.
    void (*handler)(bulkhead_call *call);
} bulkhead_method;

/// Serves calls until the host disconnects, and returns a status for `main` to exit with.
///
/// End `methods` with an entry whose name is NULL. The status is 0 after a normal end. It is nonzero, with the reason
/// on standard error, if no host started the helper, if the helper can't be set up, or if the host broke the protocol.
int bulkhead_serve(const bulkhead_method *methods);

// Reading

/// An argument of a call, or a value inside an argument.
///
/// The struct's fields are private. Read the value with the `bulkhead_read_` functions.
typedef struct {
    bulkhead_call *call_;
    const uint8_t *start_, *end_;
    uint64_t bits_;
    int field_;
} bulkhead_value;

/// The kinds of value that a call's arguments can hold.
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
    /// A value that this library can't read, such as an integer of more than 64 bits.
    BULKHEAD_OTHER,
} bulkhead_kind;

/// Returns the argument at `index`, counting from 0, or a nil value if the call has no such argument.
bulkhead_value bulkhead_argument(bulkhead_call *call, size_t index);
/// Returns a record's field by name, or a nil value if the record has no such field.
///
/// If `record` is not a record, this function also answers the call with an error.
bulkhead_value bulkhead_field(bulkhead_value record, const char *name);
/// Returns a value's kind, which is `BULKHEAD_NIL` for nil and for an argument or a field that is missing.
bulkhead_kind bulkhead_kind_of(bulkhead_value value);

/// A position in a list or a record, which `bulkhead_next` advances.
///
/// The struct's fields are private.
typedef struct {
    bulkhead_value rest_;
    const uint8_t *keys_, *keys_end_;
} bulkhead_cursor;

// Each `bulkhead_read_` function stores the value through its pointers and returns true. If the value is of another
// kind or doesn't fit, the function answers the call with an error that says so, and returns false. The handler should
// then return. That error tells the caller that the call has not run, so read all the arguments before you do anything
// that has an effect.

/// Reads a Boolean.
bool bulkhead_read_boolean(bulkhead_value value, bool *result);
/// Reads an integer that fits in `int64_t`.
bool bulkhead_read_integer(bulkhead_value value, int64_t *result);
/// Reads an integer that is not negative.
bool bulkhead_read_unsigned(bulkhead_value value, uint64_t *result);
/// Reads a floating-point number, or an integer that a `double` can hold exactly.
bool bulkhead_read_float(bulkhead_value value, double *result);
/// Reads a string as NUL-terminated UTF-8.
///
/// The string may also contain NUL bytes, so use `length` to get all of it. `length` may be NULL.
bool bulkhead_read_text(bulkhead_value value, const char **text, size_t *length);
/// Reads the bytes of a `Data`.
bool bulkhead_read_data(bulkhead_value value, const void **bytes, size_t *count);
/// Reads a `SharedFile` as a file descriptor.
///
/// The library closes the descriptor when the handler returns. Don't close it yourself, and `dup` it to keep the file.
bool bulkhead_read_file(bulkhead_value value, int *descriptor);
/// Maps a `SharedBuffer` for reading, until the handler returns.
bool bulkhead_read_buffer(bulkhead_value value, const void **bytes, size_t *count);
/// Starts reading a list, whose elements you then get from `bulkhead_next`.
bool bulkhead_read_list(bulkhead_value value, bulkhead_cursor *elements);
/// Starts reading a record, such as a Swift struct, whose fields you then get from `bulkhead_next`.
bool bulkhead_read_record(bulkhead_value value, bulkhead_cursor *fields);

/// Stores the next element or field in `value` and returns true, or returns false at the end.
///
/// For a record, this function also stores the field's name in `name`, unless `name` is NULL.
bool bulkhead_next(bulkhead_cursor *cursor, bulkhead_value *value, const char **name);

// Answering

/// A value to answer a call with, or a part of such a value.
///
/// A NULL pointer stands for nil.
typedef struct bulkhead_result bulkhead_result;

// Each of these functions makes a result that the call owns. The function copies what you pass, so you still own the
// original.

/// Makes a Boolean.
bulkhead_result *bulkhead_boolean(bulkhead_call *call, bool value);
/// Makes a signed integer.
bulkhead_result *bulkhead_integer(bulkhead_call *call, int64_t value);
/// Makes an unsigned integer.
bulkhead_result *bulkhead_unsigned(bulkhead_call *call, uint64_t value);
/// Makes a floating-point number.
bulkhead_result *bulkhead_float(bulkhead_call *call, double value);
/// Makes a string from `length` bytes, which must be UTF-8.
bulkhead_result *bulkhead_text(bulkhead_call *call, const char *text, size_t length);
/// Makes a `Data` from `count` bytes.
bulkhead_result *bulkhead_data(bulkhead_call *call, const void *bytes, size_t count);
/// Makes a `SharedFile` from a duplicate of a file descriptor.
///
/// You still own `descriptor`. If it can't be duplicated, this function answers the call with an error and returns
/// NULL.
bulkhead_result *bulkhead_file(bulkhead_call *call, int descriptor);
/// Makes a `SharedBuffer` from `count` bytes. The copy counts towards the helper's memory limit.
///
/// If the shared memory can't be made, this function answers the call with an error and returns NULL.
bulkhead_result *bulkhead_buffer(bulkhead_call *call, const void *bytes, size_t count);
/// Makes an empty list, which you fill with `bulkhead_append`.
bulkhead_result *bulkhead_list(bulkhead_call *call);
/// Makes an empty record, which you fill with `bulkhead_set`.
bulkhead_result *bulkhead_record(bulkhead_call *call);

/// Adds an element to the end of a list, and returns the list.
bulkhead_result *bulkhead_append(bulkhead_result *list, bulkhead_result *element);
/// Adds a field to a record, and returns the record.
///
/// Set each name only once. The host refuses an answer in which a record has the same name twice.
bulkhead_result *bulkhead_set(bulkhead_result *record, const char *name, bulkhead_result *value);

// Each of these functions answers the call, and sends the answer at once. Only a call's first answer counts, and later
// answers are ignored.

/// Answers the call with a result.
void bulkhead_reply(bulkhead_call *call, bulkhead_result *result);
/// Fails the call with a message, which is formatted as by `printf`.
///
/// The host's call throws a `BulkheadError` that has the code `remote` and includes the message.
__attribute__((format(printf, 2, 3))) void bulkhead_fail(bulkhead_call *call, const char *format, ...);
/// Fails the call with one of the interface's `Codable` errors.
///
/// `type` is the name of the error's Swift type, as in "ParseError" or "Parser.Failure". The host decodes `error` as
/// that type and throws it. If the host can't, it throws a `BulkheadError` with the code `remote`.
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
