// The values of a body that has been checked.
#define _GNU_SOURCE
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "call.h"
#include "system_calls.h"

static size_t size_of(bulkhead_value value) { return (size_t)(value.end_ - value.start_); }

bulkhead_kind bulkhead_kind_of(bulkhead_value value) {
    switch (value.field_) {
    case 0:
    case VALUE(WRAPPED_NIL): return BULKHEAD_NIL;
    case VALUE(BOOLEAN): return BULKHEAD_BOOLEAN;
    case VALUE(INTEGER):
    case VALUE(UNSIGNED_INTEGER): return BULKHEAD_INTEGER;
    case VALUE(FLOAT64):
    case VALUE(FLOAT32): return BULKHEAD_FLOAT;
    case VALUE(TEXT): return BULKHEAD_TEXT;
    case VALUE(DATA): return BULKHEAD_DATA;
    case VALUE(LIST):
    case VALUE(INTEGERS):
    case VALUE(FLOAT64S):
    case VALUE(FLOAT32S): return BULKHEAD_LIST;
    case VALUE(RECORD): return BULKHEAD_RECORD;
    case VALUE(FILE): return BULKHEAD_FILE;
    case VALUE(BUFFER): return BULKHEAD_BUFFER;
    default: return BULKHEAD_OTHER;
    }
}

static bool complain(bulkhead_value value, const char *flaw) {
    bulkhead_refuse(value.call_, FAILURE(BAD_ARGUMENTS), "%s", flaw);
    return false;
}

static bool expect(bulkhead_value value, bulkhead_kind kind) {
    static const char *const names[] = {
        "nil",    "a Boolean", "an integer",   "a number",       "text",           "data",
        "a list", "a record",  "a SharedFile", "a SharedBuffer", "something else",
    };
    bulkhead_kind found = bulkhead_kind_of(value);
    if (found == kind) return true;
    bulkhead_refuse(value.call_, FAILURE(BAD_ARGUMENTS), "expected %s but found %s", names[kind], names[found]);
    return false;
}

bulkhead_value bulkhead_argument(bulkhead_call *call, size_t index) {
    bulkhead_value rest = {.call_ = call, .start_ = call->frame->body, .end_ = call->frame->body_end}, value;
    while (bulkhead_take_value(&rest, &value)) {
        if (index-- == 0) return value;
    }
    return (bulkhead_value){.call_ = call};
}

bulkhead_value bulkhead_field(bulkhead_value record, const char *name) {
    bulkhead_cursor fields;
    bulkhead_value value;
    size_t length = strlen(name);
    uint64_t key;
    if (!bulkhead_read_record(record, &fields)) return (bulkhead_value){.call_ = record.call_};
    while (bulkhead_take_value(&fields.rest_, &value) && bulkhead_take_varint(&fields.keys_, fields.keys_end_, &key)) {
        const struct name *found = &record.call_->names[key];
        if (found->length == length && memcmp(found->start, name, length) == 0) return value;
    }
    return (bulkhead_value){.call_ = record.call_};
}

bool bulkhead_read_boolean(bulkhead_value value, bool *result) {
    *result = value.bits_ != 0;
    return expect(value, BULKHEAD_BOOLEAN);
}

bool bulkhead_read_integer(bulkhead_value value, int64_t *result) {
    bool is_signed = value.field_ == VALUE(INTEGER);
    *result = (int64_t)(is_signed ? value.bits_ >> 1 ^ -(value.bits_ & 1) : value.bits_);
    return expect(value, BULKHEAD_INTEGER) && (is_signed || *result >= 0 || complain(value, "an integer is too large"));
}

bool bulkhead_read_unsigned(bulkhead_value value, uint64_t *result) {
    bool is_signed = value.field_ == VALUE(INTEGER);
    *result = is_signed ? value.bits_ >> 1 : value.bits_;
    return expect(value, BULKHEAD_INTEGER) &&
           (!is_signed || !(value.bits_ & 1) || complain(value, "an unsigned integer is negative"));
}

bool bulkhead_read_float(bulkhead_value value, double *result) {
    int64_t integer;
    const char *inexact = "a double can't hold an integer exactly";
    // The largest integers round up to a number that is out of their type's range, and can't be converted back.
    if (value.field_ == VALUE(INTEGER) && bulkhead_read_integer(value, &integer)) {
        *result = (double)integer;
        return (*result < 0x1p63 && (int64_t)*result == integer) || complain(value, inexact);
    }
    if (value.field_ == VALUE(UNSIGNED_INTEGER)) {
        *result = (double)value.bits_;
        return (*result < 0x1p64 && (uint64_t)*result == value.bits_) || complain(value, inexact);
    }
    float narrow;
    memcpy(&narrow, &(uint32_t){(uint32_t)value.bits_}, sizeof narrow);
    memcpy(result, &value.bits_, sizeof *result);
    if (value.field_ == VALUE(FLOAT32)) *result = narrow;
    return expect(value, BULKHEAD_FLOAT);
}

bool bulkhead_read_text(bulkhead_value value, const char **text, size_t *length) {
    if (!expect(value, BULKHEAD_TEXT)) return false;
    if (!bulkhead_is_utf8(value.start_, value.end_)) return complain(value, "text is not UTF-8");
    *text = bulkhead_copy_text(value.call_, value.start_, size_of(value));
    if (length) *length = size_of(value);
    return true;
}

bool bulkhead_read_data(bulkhead_value value, const void **bytes, size_t *count) {
    *bytes = value.start_;
    *count = size_of(value);
    return expect(value, BULKHEAD_DATA);
}

bool bulkhead_read_file(bulkhead_value value, int *descriptor) {
    if (!expect(value, BULKHEAD_FILE)) return false;
    *descriptor = value.call_->frame->descriptors[value.bits_];
    return true;
}

bool bulkhead_read_buffer(bulkhead_value value, const void **bytes, size_t *count) {
    if (!expect(value, BULKHEAD_BUFFER)) return false;
    bulkhead_call *call = value.call_;
    int memory = call->frame->descriptors[value.bits_];
    struct stat status;
    if (!bulkhead_is_sealed(memory) || fstat(memory, &status) < 0) {
        return complain(value, "a SharedBuffer must be a memfd that is sealed against changes");
    }
    *count = (size_t)status.st_size;
    *bytes = "";
    if (*count > call->limits->buffer_bytes - call->buffer_bytes) {
        return complain(value, "a message's shared buffers are over the limit");
    }
    if (*count == 0) return true;
    // Whoever first reads a page that the sender never wrote pays for it.
    off_t first_hole = lseek(memory, 0, SEEK_HOLE);
    lseek(memory, 0, SEEK_SET);
    if (first_hole != status.st_size) {
        return complain(value, "a SharedBuffer must have no holes: its sender has to write every page");
    }
    void *mapping = mmap(NULL, *count, PROT_READ, MAP_PRIVATE, memory, 0);
    if (mapping == MAP_FAILED) return complain(value, strerror(errno));
    call->buffer_bytes += *count;
    bulkhead_hold_mapping(call, mapping, *count);
    *bytes = mapping;
    return true;
}

bool bulkhead_read_list(bulkhead_value value, bulkhead_cursor *elements) {
    *elements = (bulkhead_cursor){0};
    if (value.field_ != VALUE(DATA) && !expect(value, BULKHEAD_LIST)) return false;
    elements->rest_ = value.field_ >= VALUE(INTEGERS) ? bulkhead_packed_part(value) : value;
    elements->rest_.field_ = value.field_;
    return true;
}

bool bulkhead_read_record(bulkhead_value value, bulkhead_cursor *fields) {
    *fields = (bulkhead_cursor){0};
    if (!expect(value, BULKHEAD_RECORD)) return false;
    bulkhead_value keys = bulkhead_packed_part(value);
    *fields = (bulkhead_cursor){value, keys.start_, keys.end_};
    return true;
}

static uint64_t take_fixed(bulkhead_value *rest, unsigned size) {
    uint64_t bits = 0;
    for (unsigned index = 0; index < size; index++) bits |= (uint64_t)*rest->start_++ << 8 * index;
    return bits;
}

bool bulkhead_next(bulkhead_cursor *cursor, bulkhead_value *value, const char **name) {
    bulkhead_value *rest = &cursor->rest_;
    if (rest->start_ == rest->end_) return false;
    *value = (bulkhead_value){.call_ = rest->call_, .field_ = VALUE(INTEGER)};
    switch (rest->field_) {
    case VALUE(LIST): return bulkhead_take_value(rest, value);
    case VALUE(INTEGERS): return bulkhead_take_varint(&rest->start_, rest->end_, &value->bits_);
    case VALUE(DATA): return value->bits_ = take_fixed(rest, 1) << 1, true;
    case VALUE(FLOAT64S): return value->field_ = VALUE(FLOAT64), value->bits_ = take_fixed(rest, 8), true;
    case VALUE(FLOAT32S): return value->field_ = VALUE(FLOAT32), value->bits_ = take_fixed(rest, 4), true;
    }
    uint64_t key;
    if (!bulkhead_take_value(rest, value) || !bulkhead_take_varint(&cursor->keys_, cursor->keys_end_, &key)) return false;
    struct name *found = &rest->call_->names[key];
    if (name && !found->text) found->text = bulkhead_copy_text(rest->call_, found->start, found->length);
    if (name) *name = found->text;
    return true;
}
