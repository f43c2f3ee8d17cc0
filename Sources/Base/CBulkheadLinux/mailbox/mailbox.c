#define _GNU_SOURCE
#include "mailbox.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "system_calls.h"

enum { CLOSED, OPEN, FULL };
enum { BOTH_BYTES = 2 * bulkhead_mailbox_bytes, FIXED_SIZE = F_SEAL_SHRINK | F_SEAL_GROW };

struct bulkhead_mailbox {
    _Atomic uint32_t state, count;
    _Atomic uint64_t socket_bytes_sent, socket_bytes_read;
    _Alignas(128) char bytes[bulkhead_mailbox_capacity];
};

_Static_assert(sizeof(struct bulkhead_mailbox) == bulkhead_mailbox_bytes, "the layout is part of the protocol");

int bulkhead_mailboxes_create(void) {
    // Going over this limit would raise a signal.
    struct rlimit size;
    if (getrlimit(RLIMIT_FSIZE, &size) < 0 || size.rlim_cur < BOTH_BYTES) return -1;
    int memfd = bulkhead_memfd("bulkhead-mailboxes");
    if (memfd < 0) return -1;
    if (ftruncate(memfd, BOTH_BYTES) == 0 && fcntl(memfd, F_ADD_SEALS, FIXED_SIZE | F_SEAL_SEAL) == 0) return memfd;
    close(memfd);
    return -1;
}

void *bulkhead_mailboxes_map(int memfd) {
    int seals = fcntl(memfd, F_GET_SEALS);
    struct statfs system;
    struct stat status;
    if (seals < 0 || (seals & FIXED_SIZE) != FIXED_SIZE || fstatfs(memfd, &system) < 0 ||
        system.f_type != TMPFS_MAGIC || fstat(memfd, &status) < 0 || status.st_size != BOTH_BYTES) {
        return NULL;
    }
    void *memory = mmap(NULL, BOTH_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void bulkhead_mailboxes_unmap(void *memory) { munmap(memory, BOTH_BYTES); }

static bool change(struct bulkhead_mailbox *box, uint32_t from, uint32_t to) {
    return atomic_compare_exchange_strong(&box->state, &from, to);
}

bool bulkhead_mailbox_put(struct bulkhead_mailbox *box, const void *bytes, size_t count, uint64_t socket_bytes) {
    if (count > bulkhead_mailbox_capacity || box->state != OPEN || box->socket_bytes_read != socket_bytes) return false;
    memcpy(box->bytes, bytes, count);
    atomic_store_explicit(&box->count, (uint32_t)count, memory_order_relaxed);
    return change(box, OPEN, FULL);
}

void bulkhead_mailbox_note_sent(struct bulkhead_mailbox *box, uint64_t socket_bytes) {
    atomic_store_explicit(&box->socket_bytes_sent, socket_bytes, memory_order_release);
}

void bulkhead_mailbox_open(struct bulkhead_mailbox *box) { change(box, CLOSED, OPEN); }

bool bulkhead_mailbox_close(struct bulkhead_mailbox *box) { return change(box, OPEN, CLOSED); }

size_t bulkhead_mailbox_take(struct bulkhead_mailbox *box, void *bytes, bool stays_open) {
    if (box->state != FULL) return 0;
    size_t count = atomic_load_explicit(&box->count, memory_order_relaxed);
    if (count > bulkhead_mailbox_capacity) count = bulkhead_mailbox_capacity;
    memcpy(bytes, box->bytes, count);
    atomic_store_explicit(&box->state, stays_open ? OPEN : CLOSED, memory_order_release);
    return count;
}

void bulkhead_mailbox_note_read(struct bulkhead_mailbox *box, uint64_t socket_bytes) {
    atomic_store_explicit(&box->socket_bytes_read, socket_bytes, memory_order_release);
}

enum bulkhead_mailbox_news bulkhead_mailbox_look(struct bulkhead_mailbox *box) {
    uint32_t state = box->state;
    if (state == FULL) return bulkhead_mailbox_full;
    if (box->socket_bytes_sent > box->socket_bytes_read) return bulkhead_mailbox_see_socket;
    if (state == CLOSED) return bulkhead_mailbox_closed;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    return bulkhead_mailbox_nothing;
}
