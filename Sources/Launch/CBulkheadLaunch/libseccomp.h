// The part of libseccomp 2 that Bulkhead uses. It is loaded when a filter is first needed, so that a helper, which is
// linked with the launcher's code too, doesn't load it at each start.
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>

#define SCMP_ACT_ALLOW SECCOMP_RET_ALLOW
#define SCMP_ACT_ERRNO(number) (SECCOMP_RET_ERRNO | (number))
#define SCMP_ACT_TRACE(number) (SECCOMP_RET_TRACE | (number))

enum { SCMP_FLTATR_ACT_BADARCH = 2, SCMP_FLTATR_CTL_OPTIMIZE = 8 };

enum scmp_compare { SCMP_CMP_NE = 1, SCMP_CMP_EQ = 4, SCMP_CMP_MASKED_EQ = 7 };

struct scmp_arg_cmp {
    unsigned argument;
    enum scmp_compare comparison;
    uint64_t first, second;
};

/// Each is the function whose name is `seccomp_` and this.
struct libseccomp {
    void *(*init)(uint32_t default_action);
    void (*release)(void *context);
    int (*attr_set)(void *context, int attribute, uint32_t value);
    int (*syscall_resolve_name)(const char *name);
    int (*rule_add_array)(void *context, uint32_t action, int call, unsigned count, const struct scmp_arg_cmp *conditions);
    int (*export_bpf)(void *context, int file);
};

/// Fills in the functions. Returns false if the library can't be loaded.
bool bulkhead_load_libseccomp(struct libseccomp *functions);
