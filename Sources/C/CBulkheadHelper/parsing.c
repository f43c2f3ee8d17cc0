// A body's structure. libprotobuf-c doesn't read bodies, because its unpacker recurses without limit and allocates far
// more than it is given.
#include <stdlib.h>
#include <string.h>

#include "call.h"

enum { VARINT = 0, FIXED64 = 1, BYTES = 2, FIXED32 = 5 };
/// The field with a body's names, a record's keys or an array's numbers, and the one with values.
enum { FIRST = 1, VALUES = 2 };
enum { UNKNOWN_KIND = -1, LAST_KIND = VALUE(STREAM) };

bool bulkhead_take_varint(const uint8_t **start, const uint8_t *end, uint64_t *result) {
    *result = 0;
    for (unsigned shift = 0; *start < end; shift += 7) {
        uint8_t byte = *(*start)++;
        if (shift == 63 && byte > 1) return false;
        *result |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return true;
    }
    return false;
}

/// Returns the field's wire type, or -1 if it is malformed.
static int take_field(bulkhead_value *rest, bulkhead_value *field) {
    uint64_t tag, length = 0;
    if (!bulkhead_take_varint(&rest->start_, rest->end_, &tag) || tag >> 3 == 0) return -1;
    *field = (bulkhead_value){.call_ = rest->call_, .field_ = tag >> 3 > LAST_KIND ? UNKNOWN_KIND : (int)(tag >> 3)};
    int type = tag & 7;
    if (type == FIXED64 || type == FIXED32) {
        length = type == FIXED64 ? 8 : 4;
    } else if ((type != VARINT && type != BYTES) ||
               !bulkhead_take_varint(&rest->start_, rest->end_, type == BYTES ? &length : &field->bits_)) {
        return -1;
    }
    if (length > (uint64_t)(rest->end_ - rest->start_)) return -1;
    field->start_ = rest->start_;
    field->end_ = rest->start_ += length;
    for (unsigned index = 0; type != BYTES && index < length; index++) {
        field->bits_ |= (uint64_t)field->start_[index] << 8 * index;
    }
    return type;
}

/// Returns 1 with the next field of this number, 0 at the end, and -1 if what comes first is malformed.
static int take_numbered(bulkhead_value *rest, int number, bulkhead_value *field) {
    while (rest->start_ < rest->end_) {
        int type = take_field(rest, field);
        if (type < 0 || field->field_ == number) return type == BYTES ? 1 : -1;
    }
    return 0;
}

static int wire_type_of(int kind) {
    if (kind == VALUE(FLOAT64) || kind == VALUE(FLOAT32)) return kind == VALUE(FLOAT64) ? FIXED64 : FIXED32;
    return kind >= VALUE(TEXT) && kind <= VALUE(UNSIGNED_INTEGER128) ? BYTES : VARINT;
}

/// As `take_numbered`.
static int take_value(bulkhead_value *rest, bulkhead_value *value) {
    bulkhead_value message, field;
    int found = take_numbered(rest, VALUES, &message);
    if (found <= 0) return found;
    *value = (bulkhead_value){.call_ = rest->call_, .field_ = message.start_ == message.end_ ? 0 : UNKNOWN_KIND};
    while (message.start_ < message.end_) {
        int type = take_field(&message, &field);
        if (type < 0) return -1;
        if (field.field_ == UNKNOWN_KIND) continue;
        if (value->field_ != UNKNOWN_KIND || type != wire_type_of(field.field_)) return -1;
        *value = field;
    }
    return 1;
}

bool bulkhead_take_value(bulkhead_value *rest, bulkhead_value *value) { return take_value(rest, value) > 0; }

bulkhead_value bulkhead_packed_part(bulkhead_value container) {
    bulkhead_value part;
    return take_numbered(&container, FIRST, &part) > 0 ? part : (bulkhead_value){.call_ = container.call_};
}

size_t bulkhead_character_length(const uint8_t *start, const uint8_t *end) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = *start < 0x80 ? 1 : *start < 0xC0 ? 0 : *start < 0xE0 ? 2 : *start < 0xF0 ? 3 : *start < 0xF8 ? 4 : 0;
    if (length < 2) return length;
    if (length > (size_t)(end - start)) return 0;
    uint32_t point = *start & 0x7Fu >> length;
    for (size_t index = 1; index < length; index++) {
        if (start[index] >> 6 != 2) return 0;
        point = point << 6 | (start[index] & 0x3F);
    }
    return point < least[length] || point > 0x10FFFF || (point >= 0xD800 && point < 0xE000) ? 0 : length;
}

bool bulkhead_is_utf8(const uint8_t *start, const uint8_t *end) {
    for (size_t length; start < end; start += length) {
        if (!(length = bulkhead_character_length(start, end))) return false;
    }
    return true;
}

static const char malformed[] = "a message is not a valid protocol buffer";

struct checker {
    bulkhead_call *call;
    size_t records;
    bool is_used[bulkhead_most_descriptors];
    size_t used_count;
};

/// Checks a record's keys or an array's numbers, and counts the keys.
static const char *check_packed(struct checker *checker, bulkhead_value container, size_t *count) {
    bulkhead_value rest = container, part = {0}, second;
    if (take_numbered(&rest, FIRST, &part) < 0 || take_numbered(&rest, FIRST, &second) != 0) return malformed;
    part = bulkhead_packed_part(container);
    if (container.field_ == VALUE(FLOAT64S)) return (part.end_ - part.start_) % 8 ? malformed : NULL;
    if (container.field_ == VALUE(FLOAT32S)) return (part.end_ - part.start_) % 4 ? malformed : NULL;
    size_t record = ++checker->records;
    for (uint64_t key; part.start_ < part.end_; ++*count) {
        if (!bulkhead_take_varint(&part.start_, part.end_, &key)) return malformed;
        if (container.field_ != VALUE(RECORD)) continue;
        if (key >= checker->call->name_count) return "a record's key refers to no name";
        if (checker->call->names[key].record == record) return "a record has the same key twice";
        checker->call->names[key].record = record;
    }
    return NULL;
}

/// This is the only recursion over what the host has sent, and `depth` bounds it.
static const char *check_values(struct checker *checker, bulkhead_value rest, uint64_t depth, size_t *count) {
    bulkhead_value value;
    for (int found; (found = take_value(&rest, &value)); ++*count) {
        if (found < 0) return malformed;
        if (value.field_ >= VALUE(FILE)) {
            if (value.field_ == VALUE(STREAM) || value.bits_ >= checker->call->frame->descriptor_count ||
                checker->is_used[value.bits_]) {
                return "a value refers to nothing, or to what another has taken";
            }
            checker->is_used[value.bits_] = true;
            checker->used_count++;
        }
        if (value.field_ < VALUE(LIST) || value.field_ > VALUE(FLOAT32S)) continue;
        if (depth >= checker->call->limits->nesting) return "a value is nested too deep";
        size_t keys = 0, values = 0;
        const char *flaw = value.field_ == VALUE(LIST) ? NULL : check_packed(checker, value, &keys);
        if (!flaw && value.field_ <= VALUE(RECORD)) flaw = check_values(checker, value, depth + 1, &values);
        if (flaw) return flaw;
        if (value.field_ == VALUE(RECORD) && keys != values) return "a record has unequal numbers of keys and values";
    }
    return NULL;
}

static int compare_names(const void *first, const void *second) {
    const struct name *one = *(struct name *const *)first, *other = *(struct name *const *)second;
    if (one->length != other->length) return one->length < other->length ? -1 : 1;
    return memcmp(one->start, other->start, one->length);
}

static const char *find_names(bulkhead_call *call, bulkhead_value body) {
    bulkhead_value rest = body, name;
    for (int found; (found = take_numbered(&rest, FIRST, &name)); call->name_count++) {
        if (found < 0) return malformed;
        if (!bulkhead_is_utf8(name.start_, name.end_)) return "a name is not UTF-8";
    }
    if (call->name_count == 0) return NULL;
    size_t bytes = call->name_count * (sizeof(struct name) + sizeof(struct name *));
    if (bytes > call->limits->message_bytes && bytes / 8 > (size_t)(body.end_ - body.start_)) {
        return "a message's names would take too much memory";
    }
    call->names = bulkhead_allocate(call, call->name_count, sizeof *call->names);
    struct name **sorted = bulkhead_allocate(call, call->name_count, sizeof *sorted);
    for (size_t index = 0; take_numbered(&body, FIRST, &name); index++) {
        call->names[index] = (struct name){.start = name.start_, .length = (size_t)(name.end_ - name.start_)};
        sorted[index] = &call->names[index];
    }
    qsort(sorted, call->name_count, sizeof *sorted, compare_names);
    for (size_t index = 1; index < call->name_count; index++) {
        if (compare_names(&sorted[index - 1], &sorted[index]) == 0) return "a name is listed twice";
    }
    return NULL;
}

const char *bulkhead_check_body(bulkhead_call *call) {
    const bulkhead_value body = {.call_ = call, .start_ = call->frame->body, .end_ = call->frame->body_end};
    struct checker checker = {.call = call};
    const char *flaw = find_names(call, body);
    if (!flaw) flaw = check_values(&checker, body, 0, &(size_t){0});
    if (flaw || checker.used_count == call->frame->descriptor_count) return flaw;
    return "a message came with descriptors that none of its values refers to";
}
