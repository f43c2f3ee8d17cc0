#pragma once

#if !__has_include(<systemd/sd-bus.h>)
#error "The bulkhead tool needs libsystemd. Install libsystemd-dev (Debian, Ubuntu) or systemd-devel (Fedora)."
#endif
#include <systemd/sd-bus.h>
