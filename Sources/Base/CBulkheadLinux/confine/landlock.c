#define _GNU_SOURCE
#include "landlock.h"

#include <errno.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "surroundings.h"
#include "system_calls.h"

// The kernel's values, given here because distributions' headers lag behind their kernels.
enum {
    FS_EXECUTE = 1 << 0,
    FS_WRITE_FILE = 1 << 1,
    FS_READ_FILE = 1 << 2,
    FS_READ_DIR = 1 << 3,
    FS_MAKE_CHAR = 1 << 6,
    FS_MAKE_SOCK = 1 << 9,
    FS_MAKE_BLOCK = 1 << 11,
    FS_REFER = 1 << 13,      // version 2
    FS_TRUNCATE = 1 << 14,   // version 3
    FS_IOCTL_DEV = 1 << 15,  // version 5
    FS_RESOLVE_UNIX = 1 << 16,  // version 9
    FS_FOR_FILES = FS_EXECUTE | FS_WRITE_FILE | FS_READ_FILE | FS_TRUNCATE | FS_IOCTL_DEV,
    NET_CONNECT = 2,                         // version 4
    SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 3,  // version 6
    CREATE_RULESET_VERSION = 1,
    RULE_PATH_BENEATH = 1,
};

struct ruleset_attributes {
    uint64_t files, network, scopes;
};

struct __attribute__((packed)) path_rule {
    uint64_t rights;
    int32_t descriptor;
};

static uint64_t known_rights(int version) {
    uint64_t rights = FS_REFER - 1;
    if (version >= 2) rights |= FS_REFER;
    if (version >= 3) rights |= FS_TRUNCATE;
    if (version >= 5) rights |= FS_IOCTL_DEV;
    if (version >= 9) rights |= FS_RESOLVE_UNIX;
    return rights;
}

static uint64_t rights_for(enum bulkhead_access access) {
    switch (access) {
    case bulkhead_access_read_files: return FS_READ_FILE;
    case bulkhead_access_settings:
    case bulkhead_access_read: return FS_READ_FILE | FS_READ_DIR;
    case bulkhead_access_run: return FS_READ_FILE | FS_READ_DIR | FS_EXECUTE;
    case bulkhead_access_write: return rights_for(bulkhead_access_temporary) & ~(uint64_t)(FS_EXECUTE | FS_MAKE_SOCK);
    case bulkhead_access_temporary: return ~(uint64_t)(FS_MAKE_CHAR | FS_MAKE_BLOCK | FS_IOCTL_DEV | FS_RESOLVE_UNIX);
    case bulkhead_access_link:
    case bulkhead_access_connect: break;
    }
    return 0;
}

int bulkhead_landlock_version(void) {
    if (bulkhead_are_fatal(bulkhead_calls_landlock)) return errno = EPERM, -1;
    return (int)syscall(SYS_landlock_create_ruleset, NULL, 0, CREATE_RULESET_VERSION);
}

int bulkhead_landlock_create(int version, bool network) {
    // An older kernel accepts the longer structure while the fields it doesn't know are zero.
    struct ruleset_attributes attributes = {
        .files = known_rights(version),
        .network = version >= 4 && !network ? NET_CONNECT : 0,
        .scopes = version >= 6 ? SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS : 0,
    };
    return bulkhead_off_standard((int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0));
}

int bulkhead_landlock_allow(int ruleset, int version, int file, bool is_folder, enum bulkhead_access access, unsigned without) {
    uint64_t rights = rights_for(access) & known_rights(version) & ~(uint64_t)without;
    struct path_rule rule = {is_folder ? rights : rights & FS_FOR_FILES, file};
    return (int)syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0);
}

const char *bulkhead_landlock_advice(int error) {
    if (error == EPERM) return "A seccomp filter, such as a container's, refuses the landlock_* calls. " BULKHEAD_UNIT_ADVICE;
    return error == EOPNOTSUPP ? "Landlock is turned off. Add 'landlock' to the kernel's lsm= parameter."
                               : "Landlock needs Linux 5.13 or later and, in a container, a seccomp profile that allows "
                                 "the landlock_* calls. gVisor, which runs Cloud Run and GKE Sandbox, has none.";
}
