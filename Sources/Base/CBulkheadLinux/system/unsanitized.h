// For code that runs in a new process before it execs or exits. A sanitizer in the launcher would take that process for
// the launching thread, and its descriptors for the launcher's.
#pragma once

#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/// Around functions that may never return, or that run while the launching thread does.
#define BULKHEAD_BEGIN_UNSANITIZED                                                                                \
    _Pragma("clang attribute push(__attribute__((disable_sanitizer_instrumentation)), apply_to = function)")
#define BULKHEAD_END_UNSANITIZED _Pragma("clang attribute pop")

// A sanitizer replaces glibc's functions of the usual names.
#define raw_open(folder, path, flags) ((int)syscall(SYS_openat, folder, path, (flags) | O_CLOEXEC))
#define raw_close(descriptor) syscall(SYS_close, descriptor)
#define raw_clone __clone

extern int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

/// A system call that returns a negative error number, and leaves errno to the process that shares it.
__attribute__((no_stack_protector, disable_sanitizer_instrumentation))
static inline long raw_call(long number, long first, long second, long third, long fourth, long fifth) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = fourth, r8 __asm__("r8") = fifth;
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8) : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third, x3 __asm__("x3") = fourth, x4 __asm__("x4") = fifth;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
    return x0;
#else
#error "Bulkhead runs on x86-64 and arm64."
#endif
}
