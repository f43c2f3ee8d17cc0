// Reads and writes the memory of a process that has asked the gate, and hands it descriptors.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "gate.h"
#include "system_calls.h"

size_t bulkhead_gate_read(const struct question *question, uint64_t address, void *bytes, size_t count) {
    struct gate *gate = question->gate;
    int memory = openat(question->asker, "mem", O_RDONLY | O_CLOEXEC);
    if (memory < 0 && bulkhead_gate_status(question->asker, "Tgid") != gate->helper) return 0;
    ssize_t length = pread(memory < 0 ? gate->memory : memory, bytes, count, (off_t)address);
    bool is_kept = !question->may_wait && gate->memory < 0 && (pid_t)question->notice.pid == gate->helper;
    if (is_kept) gate->memory = bulkhead_off_standard(memory); else if (memory >= 0) close(memory);
    return length < 0 ? 0 : (size_t)length;
}

int bulkhead_gate_read_path(const struct question *question, uint64_t address, char path[PATH_MAX]) {
    size_t count = bulkhead_gate_read(question, address, path, PATH_MAX);
    return memchr(path, 0, count) ? 0 : count == PATH_MAX ? -ENAMETOOLONG : -EPERM;
}

long bulkhead_gate_write(const struct question *question, uint64_t address, const void *bytes, size_t count) {
    int memory = openat(question->asker, "mem", O_WRONLY | O_CLOEXEC);
    if (memory < 0) return -EPERM;
    // A call that a signal has ended no longer owns that memory.
    bool is_written = ioctl(question->gate->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &question->notice.id) == 0 &&
                      pwrite(memory, bytes, count, (off_t)address) == (ssize_t)count;
    close(memory);
    return is_written ? 0 : -EFAULT;
}

long bulkhead_gate_hand_over(const struct question *question, int descriptor, bool closes_on_exec) {
    struct seccomp_notif_addfd addition = {.id = question->notice.id, .srcfd = (__u32)descriptor, .newfd_flags = closes_on_exec ? O_CLOEXEC : 0};
    // From Linux 5.14 one step does both, so that no signal can come between.
    enum { ALSO_ANSWERS = 1 << 1 };
    addition.flags = ALSO_ANSWERS;
    if (ioctl(question->gate->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &addition) >= 0) return ANSWERED;
    addition.flags = 0;
    int number = errno == EINVAL ? ioctl(question->gate->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &addition) : -1;
    if (number < 0) return -errno;
    ioctl(question->gate->listener, SECCOMP_IOCTL_NOTIF_SEND, &(struct seccomp_notif_resp){.id = addition.id, .val = number});
    return ANSWERED;
}
