#include "libseccomp.h"

#include <dlfcn.h>

#include "filter.h"

#define FIND(name) (functions->name = (__typeof__(functions->name))dlsym(library, "seccomp_" #name))

bool bulkhead_load_libseccomp(struct libseccomp *functions) {
    void *library = dlopen(BULKHEAD_LIBSECCOMP, RTLD_LAZY);
    return library && FIND(init) && FIND(release) && FIND(attr_set) && FIND(syscall_resolve_name) && FIND(rule_add_array) &&
           FIND(export_bpf);
}
