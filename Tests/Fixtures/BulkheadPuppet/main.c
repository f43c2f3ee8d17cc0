// A helper in C. It tests the C library, tries the sandbox's table, and hands its socket to tests that misbehave on it.
#define _GNU_SOURCE
#include <bulkhead_helper.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "attempts.h"
#include "kin.h"
#include "victim.h"
#include "passing.h"

BULKHEAD_EXTENSION("bulkhead.puppet", "bulkhead.BulkheadPuppet", "Puppet");
BULKHEAD_EXTENSION("bulkhead.table-enhanced", "bulkhead.BulkheadPuppet", "Puppet");
BULKHEAD_EXTENSION("bulkhead.table-standard", "bulkhead.BulkheadPuppet", "Puppet");
BULKHEAD_EXTENSION("bulkhead.forks-enhanced", "bulkhead.BulkheadPuppet", "Puppet");
BULKHEAD_EXTENSION("bulkhead.forks-standard", "bulkhead.BulkheadPuppet", "Puppet");
BULKHEAD_EXTENSION("bulkhead.table-unconfined", "bulkhead.BulkheadPuppet", "Puppet");

static bulkhead_result *copy(bulkhead_call *call, bulkhead_value value) {
    bool truth;
    int64_t integer;
    uint64_t large;
    double number;
    const char *text;
    const void *bytes;
    size_t count;
    int file;
    bulkhead_cursor cursor;
    bulkhead_result *result = NULL;
    switch (bulkhead_kind_of(value)) {
    case BULKHEAD_NIL: return NULL;
    case BULKHEAD_BOOLEAN: return bulkhead_read_boolean(value, &truth) ? bulkhead_boolean(call, truth) : NULL;
    case BULKHEAD_INTEGER:
        // 4 is the field for those that don't fit in a signed integer.
        if (value.field_ == 4) return bulkhead_read_unsigned(value, &large) ? bulkhead_unsigned(call, large) : NULL;
        return bulkhead_read_integer(value, &integer) ? bulkhead_integer(call, integer) : NULL;
    case BULKHEAD_FLOAT: return bulkhead_read_float(value, &number) ? bulkhead_float(call, number) : NULL;
    case BULKHEAD_TEXT: return bulkhead_read_text(value, &text, &count) ? bulkhead_text(call, text, count) : NULL;
    case BULKHEAD_DATA: return bulkhead_read_data(value, &bytes, &count) ? bulkhead_data(call, bytes, count) : NULL;
    case BULKHEAD_FILE: return bulkhead_read_file(value, &file) ? bulkhead_file(call, file) : NULL;
    case BULKHEAD_BUFFER: return bulkhead_read_buffer(value, &bytes, &count) ? bulkhead_buffer(call, bytes, count) : NULL;
    case BULKHEAD_LIST:
        bulkhead_read_list(value, &cursor);
        for (result = bulkhead_list(call); bulkhead_next(&cursor, &value, NULL);) bulkhead_append(result, copy(call, value));
        return result;
    case BULKHEAD_RECORD:
    case BULKHEAD_OTHER:
        if (bulkhead_read_record(value, &cursor)) result = bulkhead_record(call);
        while (bulkhead_next(&cursor, &value, &text)) bulkhead_set(result, text, copy(call, value));
    }
    return result;
}

static void mirror(bulkhead_call *call) { bulkhead_reply(call, copy(call, bulkhead_argument(call, 0))); }

static void as_double(bulkhead_call *call) {
    double number;
    if (bulkhead_read_float(bulkhead_argument(call, 0), &number)) bulkhead_reply(call, bulkhead_float(call, number));
}

static void count_rows(bulkhead_call *call) {
    bulkhead_cursor rows;
    bulkhead_value row;
    const char *text;
    int64_t count = 0;
    for (bulkhead_read_list(bulkhead_argument(call, 0), &rows); bulkhead_next(&rows, &row, NULL); count++) {
        bulkhead_value field = bulkhead_field(row, "text");
        if (bulkhead_kind_of(field) != BULKHEAD_NIL && !bulkhead_read_text(field, &text, NULL)) return;
    }
    bulkhead_reply(call, bulkhead_integer(call, count));
}

static void zeros(bulkhead_call *call) {
    uint64_t count;
    if (!bulkhead_read_unsigned(bulkhead_argument(call, 0), &count)) return;
    void *bytes = calloc(count + 1, 1);
    bulkhead_reply(call, bulkhead_data(call, bytes, count));
    free(bytes);
}

/// Ends with more unread than a pipe holds where pages are 4 KiB.
static void flood(void) {
    static char lines[1000 << 10];
    for (size_t index = 0; index < sizeof lines; index++) lines[index] = index % 1024 == 1023 ? '\n' : 'a';
    if (fcntl(STDERR_FILENO, F_SETPIPE_SZ, 1 << 20) < 0 || write(STDERR_FILENO, lines, sizeof lines) < 0) abort();
    fputs("last words\n", stderr);
    _exit(1);
}

/// For a sanitizer to find.
static void overflow(size_t count) {
    volatile char *bytes = malloc(count);
    bytes[count] = 1;
    free((void *)bytes);
}

static void misbehave(bulkhead_call *call) {
    const char *how;
    if (!bulkhead_read_text(bulkhead_argument(call, 0), &how, NULL)) return;
    bulkhead_result *list = bulkhead_list(call), *record = bulkhead_record(call);
    if (strcmp(how, "abort") == 0) abort();
    if (strcmp(how, "flood") == 0) flood();
    if (strcmp(how, "overflow") == 0) overflow(strlen(how));
    if (strcmp(how, "fail") == 0) bulkhead_fail(call, "100%% %s", "caf\xC3\xA9 \xFF");
    if (strcmp(how, "throw") == 0) {
        bulkhead_throw(call, "ProbeError.Detail", bulkhead_set(record, "number", bulkhead_integer(call, 7)));
    }
    if (strcmp(how, "cycle") == 0) bulkhead_reply(call, bulkhead_append(list, list));
    if (strcmp(how, "closed file") == 0) bulkhead_reply(call, bulkhead_file(call, 999));
    if (strcmp(how, "append to record") == 0) bulkhead_reply(call, bulkhead_append(record, NULL));
    if (strcmp(how, "many files") == 0) {
        for (int count = 0; count < 65; count++) bulkhead_append(list, bulkhead_file(call, STDIN_FILENO));
        bulkhead_reply(call, list);
    }
    // Only the first answer counts.
    if (strcmp(how, "twice") == 0) bulkhead_reply(call, NULL), bulkhead_fail(call, "the second");
}

static void process_id(bulkhead_call *call) { bulkhead_reply(call, bulkhead_integer(call, getpid())); }

static void surrender(bulkhead_call *call) {
    int socket;
    if (!bulkhead_read_file(bulkhead_argument(call, 0), &socket)) return;
    bulkhead_reply(call, NULL);
    bulkhead_send_descriptor(socket, "s", 1, 3);
    close(3);
    while (true) pause();
}

static void fill_shared_memory(bulkhead_call *call) {
    const size_t bytes = 256 << 20;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return bulkhead_fail(call, "mmap");
    for (size_t offset = 0; offset < bytes; offset += 4096) memory[offset] = 1;
    munmap(memory, bytes);
}

int main(int count, char **words) {
    if (count == 2 && strcmp(words[1], "victim") == 0) return be_victim();
    static const bulkhead_method methods[] = {
        {"mirror(_:)", mirror},
        {"asDouble(_:)", as_double},
        {"count(_:holding:)", count_rows},
        {"inverted(_:)", mirror},
        {"zeros(count:)", zeros},
        {"misbehave(_:)", misbehave},
        {"processID()", process_id},
        {"surrender(to:)", surrender},
        {"attempts()", report_attempts},
        {"beSibling()", be_sibling},
        {"attempts(onKin:)", report_attempts_on_kin},
        {"fillSharedMemory()", fill_shared_memory},
        {NULL, NULL},
    };
    return bulkhead_serve(methods);
}
