#define _GNU_SOURCE
#include "system_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/magic.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

int bulkhead_off_standard(int descriptor) {
    int copy = descriptor < 0 || descriptor > STDERR_FILENO ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (copy < 0) return descriptor;
    close(descriptor);
    return copy;
}

int bulkhead_pipe(int ends[_Nonnull 2]) { return pipe2(ends, O_CLOEXEC); }

int bulkhead_memfd(const char *name) {
    char whole[64];
    snprintf(whole, sizeof whole, "%.40s-%d", name, getpid());
    return memfd_create(whole, MFD_CLOEXEC | MFD_ALLOW_SEALING);
}

int bulkhead_pidfd_open(int process) { return bulkhead_off_standard((int)syscall(SYS_pidfd_open, process, 0)); }

unsigned long bulkhead_pidfd_serial(int pidfd) {
    enum { PIDFS_MAGIC = 0x50494446 };
    struct statfs system;
    struct stat status;
    return fstatfs(pidfd, &system) == 0 && system.f_type == PIDFS_MAGIC && fstat(pidfd, &status) == 0 ? status.st_ino : 0;
}

void bulkhead_close(int *descriptor) {
    if (*descriptor >= 0) close(*descriptor);
    *descriptor = -1;
}

enum { FIXED_SIZE = F_SEAL_SHRINK | F_SEAL_GROW, FIXED = FIXED_SIZE | F_SEAL_WRITE };

int bulkhead_seal(int memfd) { return fcntl(memfd, F_ADD_SEALS, FIXED | F_SEAL_SEAL); }

int bulkhead_seal_size(int memfd) { return fcntl(memfd, F_ADD_SEALS, FIXED_SIZE | F_SEAL_SEAL); }

// Huge pages can be sealed too, and touching one raises SIGBUS when none is left.
static bool has_seals(int descriptor, int wanted) {
    int seals = fcntl(descriptor, F_GET_SEALS);
    struct statfs system;
    return seals >= 0 && (seals & wanted) == wanted && fstatfs(descriptor, &system) == 0 && system.f_type == TMPFS_MAGIC;
}

bool bulkhead_is_sealed(int descriptor) { return has_seals(descriptor, FIXED); }

bool bulkhead_has_sealed_size(int descriptor) { return has_seals(descriptor, FIXED_SIZE); }

bool bulkhead_is_pipe_or_memory(int descriptor) {
    return fcntl(descriptor, F_GET_SEALS) >= 0 || fcntl(descriptor, F_GETPIPE_SZ) >= 0;
}

bool bulkhead_is_nameless(int descriptor) {
    struct statfs system;
    struct stat status;
    if (fcntl(descriptor, F_GET_SEALS) >= 0) return fstat(descriptor, &status) == 0 && status.st_nlink == 0;
    return fstatfs(descriptor, &system) == 0 && system.f_type == PIPEFS_MAGIC;
}

int bulkhead_replace(int descriptor, int source) { return dup3(source, descriptor, O_CLOEXEC); }

int bulkhead_exchange(const char *first, const char *second) {
    return renameat2(AT_FDCWD, first, AT_FDCWD, second, RENAME_EXCHANGE);
}

int bulkhead_open_path(const char *path) { return open(path, O_PATH | O_CLOEXEC); }

long bulkhead_unread_bytes(int socket) {
    int count;
    return ioctl(socket, FIONREAD, &count) < 0 ? -1 : count;
}

char **bulkhead_environment(void) { return environ; }

extern void __asan_init(void) __attribute__((weak)), __tsan_init(void) __attribute__((weak));

bool bulkhead_is_sanitized(void) { return __asan_init || __tsan_init; }

__attribute__((no_sanitize("address"))) void bulkhead_copy_padded(void *to, const void *from, size_t count) {
    // Without `volatile`, the compiler would make this a call of `memcpy`, which the sanitizer checks.
    for (size_t index = 0; index < count; index++) ((char *)to)[index] = ((const volatile char *)from)[index];
}

bool bulkhead_contains(const void *bytes, size_t count, const char *text) {
    return bytes && memmem(bytes, count, text, strlen(text));
}

int bulkhead_usable_cores(void) {
    cpu_set_t cores;
    long count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : sysconf(_SC_NPROCESSORS_ONLN);
    return count > 1 ? (int)count : 1;
}

bool bulkhead_wait_for_input(int descriptor, int milliseconds) {
    return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, milliseconds) > 0;
}

const char *bulkhead_signal_name(int signal) { return sigabbrev_np(signal); }

void bulkhead_set_default_stack_size(size_t bytes) {
    pthread_attr_t attributes;
    if (pthread_getattr_default_np(&attributes) != 0) return;
    if (pthread_attr_setstacksize(&attributes, bytes) == 0) pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

void bulkhead_name_thread(const char *name) { prctl(PR_SET_NAME, name, 0, 0, 0); }

void bulkhead_flush_output_by_line(void) { setvbuf(stdout, NULL, _IOLBF, 0); }

struct note_visitor {
    void (*visit)(const void *, size_t, size_t, void *);
    void *context;
};

static int visit_object(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    const struct note_visitor *visitor = data;
    for (size_t index = 0; index < object->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
        if (segment->p_type != PT_NOTE) continue;
        const void *start = (const void *)(object->dlpi_addr + segment->p_vaddr);
        visitor->visit(start, segment->p_memsz, segment->p_align, visitor->context);
    }
    return 0;
}

void bulkhead_visit_loaded_notes(void (*visit)(const void *, size_t, size_t, void *), void *context) {
    dl_iterate_phdr(visit_object, &(struct note_visitor){visit, context});
}

bool bulkhead_is_main_thread(void) {
    // Each callback asks, and this spares it two system calls.
    static __thread enum { UNKNOWN, MAIN, OTHER } kind;
    if (kind == UNKNOWN) kind = gettid() == getpid() ? MAIN : OTHER;
    return kind == MAIN;
}
