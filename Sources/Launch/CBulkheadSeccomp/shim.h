#pragma once

#if !__has_include(<seccomp.h>)
#error "Bulkhead needs libseccomp. Install libseccomp-dev (Debian, Ubuntu) or libseccomp-devel (Fedora)."
#endif
#include <seccomp.h>
