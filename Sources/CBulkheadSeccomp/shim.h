#pragma once

#if !__has_include(<seccomp.h>)
#error "Bulkhead needs libseccomp. Install libseccomp-dev (Debian, Ubuntu) or libseccomp-devel (Fedora)."
#endif
#include <seccomp.h>

// Swift imports no function-like macros.
static inline uint32_t bulkhead_seccomp_fail_with(int error) { return SCMP_ACT_ERRNO(error); }
