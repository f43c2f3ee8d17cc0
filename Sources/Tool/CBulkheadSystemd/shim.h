#pragma once

#if !__has_include(<systemd/sd-bus.h>)
#error "The bulkhead tool needs libsystemd. Install libsystemd-dev (Debian, Ubuntu) or systemd-devel (Fedora)."
#endif
#include <systemd/sd-bus.h>

// From sd-daemon.h. Including that would make this module, and not Glibc, the home of <sys/socket.h>.
#define SD_LISTEN_FDS_START 3
int sd_listen_fds(int unset_environment);
int sd_is_socket(int descriptor, int family, int type, int listening);
