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
