#pragma once

#if !__has_include(<seccomp.h>)
#error "The bulkhead tool needs libseccomp. Install libseccomp-dev (Debian, Ubuntu) or libseccomp-devel (Fedora)."
#endif
#include <seccomp.h>
