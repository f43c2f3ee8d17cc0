// The memory, descriptors and mappings that end with a call.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "call.h"

struct holding {
    struct holding *next;
    int descriptor;
    void *mapping;
    size_t mapping_bytes;
    max_align_t memory[];
};

void *bulkhead_checked(void *memory) {
    if (memory) return memory;
    fputs("The helper has run out of memory.\n", stderr);
    abort();
}

static struct holding *hold(bulkhead_call *call, size_t bytes) {
    struct holding *holding = bulkhead_checked(calloc(1, sizeof *holding + bytes));
    holding->next = call->holdings;
    holding->descriptor = -1;
    return call->holdings = holding;
}

void *bulkhead_allocate(bulkhead_call *call, size_t count, size_t size) {
    return bulkhead_checked(count > PTRDIFF_MAX / size ? NULL : hold(call, count * size)->memory);
}

char *bulkhead_copy_text(bulkhead_call *call, const void *bytes, size_t count) {
    char *text = bulkhead_allocate(call, count < SIZE_MAX ? count + 1 : count, 1);
    return count ? memcpy(text, bytes, count) : text;
}

void bulkhead_hold_descriptor(bulkhead_call *call, int descriptor) { hold(call, 0)->descriptor = descriptor; }

void bulkhead_hold_mapping(bulkhead_call *call, void *start, size_t count) {
    struct holding *holding = hold(call, 0);
    holding->mapping = start;
    holding->mapping_bytes = count;
}

void bulkhead_release_holdings(bulkhead_call *call) {
    for (struct holding *holding; (holding = call->holdings); free(holding)) {
        call->holdings = holding->next;
        if (holding->descriptor >= 0) close(holding->descriptor);
        if (holding->mapping) munmap(holding->mapping, holding->mapping_bytes);
    }
}
