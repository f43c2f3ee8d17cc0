#define _GNU_SOURCE
#include "extra_filters.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spawn_confined.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF(test, value, skip_if_so, skip_if_not) BPF_JUMP(BPF_JMP | test | BPF_K, value, skip_if_so, skip_if_not)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

const void *bulkhead_thread_filter(size_t *bytes) {
    static const struct sock_filter steps[] = {
        LOAD(nr),
        // seccomp can't see the flags of clone3, and glibc falls back on clone.
        IF(BPF_JEQ, SYS_clone3, 0, 1),
        RETURN(SECCOMP_RET_ERRNO | ENOSYS),
        IF(BPF_JEQ, SYS_clone, 0, 3),
        LOAD(args[0]),
        IF(BPF_JSET, CLONE_THREAD, 0, 1),
        RETURN(SECCOMP_RET_TRACE | bulkhead_matter_threads),
        RETURN(SECCOMP_RET_ALLOW),
    };
    *bytes = sizeof steps;
    return steps;
}

/// The runtimes of Swift and C++ import it, and never call it.
static bool is_runtime(const char *path) {
    const char *name = basename(path);
    return strncmp(name, "libswift", 8) == 0 || strncmp(name, "libstdc++.", 10) == 0 || strncmp(name, "libc.", 5) == 0 ||
           (strstr(name, "Foundation") && !strstr(name, "FoundationXML"));
}

static int imports_iconv(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    ElfW(Addr) names = 0, count = 0;
    for (size_t index = 0; index < object->dlpi_phnum && !is_runtime(object->dlpi_name); index++) {
        if (object->dlpi_phdr[index].p_type != PT_DYNAMIC) continue;
        for (const ElfW(Dyn) *entry = (void *)(object->dlpi_addr + object->dlpi_phdr[index].p_vaddr); entry->d_tag; entry++) {
            if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
            if (entry->d_tag == DT_STRSZ) count = entry->d_un.d_val;
        }
    }
    // The loader makes that an address, unless the table is read-only, as the kernel's own library's is.
    if (names < object->dlpi_addr) names += object->dlpi_addr;
    return count > 0 && memmem((const void *)names, count, "iconv_open", sizeof "iconv_open");
}

/// glibc's iconv loads a module for each character set when it is first needed, which would be too late.
static void load_character_sets(void) {
    char pattern[PATH_MAX];
    Dl_info library;
    glob_t modules;
    if (!dl_iterate_phdr(imports_iconv, NULL) || !dladdr(gnu_get_libc_version(), &library)) return;
    const char *folder = library.dli_fname + (strncmp(library.dli_fname, "/usr", 4) == 0 ? 4 : 0);
    snprintf(pattern, sizeof pattern, "/usr%.*sgconv/*.so", (int)(basename(folder) - folder), folder);
    if (glob(pattern, GLOB_NOSORT, NULL, &modules) != 0) return;
    for (size_t index = 0; index < modules.gl_pathc; index++) dlopen(modules.gl_pathv[index], RTLD_LAZY);
    globfree(&modules);
}

static int install(const struct sock_filter *steps, size_t bytes) {
    struct sock_fprog program = {(unsigned short)(bytes / sizeof *steps), (struct sock_filter *)steps};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0 ? 0 : -1;
}

int bulkhead_forbid_new_code(bool is_template) {
    const struct sock_filter steps[] = {
        LOAD(nr),
        IF(BPF_JEQ, SYS_seccomp, is_template ? 4 : 3, 0),
        IF(BPF_JEQ, SYS_mmap, 0, 3),
        LOAD(args[2]),
        IF(BPF_JSET, PROT_EXEC, 0, 1),
        RETURN(SECCOMP_RET_ERRNO | EPERM),
        RETURN(SECCOMP_RET_ALLOW),
    };
    load_character_sets();
    return install(steps, sizeof steps);
}

#define REFUSE(call) IF(BPF_JEQ, call, 0, 1), RETURN(SECCOMP_RET_ERRNO | EPERM)
#define REFUSE_SEPARATING \
    REFUSE(SYS_seccomp), REFUSE(SYS_landlock_create_ruleset), REFUSE(SYS_landlock_add_rule), REFUSE(SYS_landlock_restrict_self)
/// Decides one call by whether a test of an argument holds.
#define DECIDE(call, argument, test, value, if_so, if_not) \
    IF(BPF_JEQ, call, 0, 4), LOAD(args[argument]), IF(test, value, 0, 1), RETURN(if_so), RETURN(if_not)

int bulkhead_forbid_forking(bool has_programs) {
    enum : uint32_t { YES = SECCOMP_RET_ALLOW, NO = SECCOMP_RET_ERRNO | EPERM };
    const uint32_t self = (uint32_t)getpid();
    const struct sock_filter alone[] = {
        LOAD(nr),
        REFUSE_SEPARATING,
        REFUSE(SYS_waitid),
        DECIDE(SYS_clone, 0, BPF_JSET, CLONE_THREAD, YES, NO),
        DECIDE(SYS_kill, 0, BPF_JEQ, self, YES, NO),
        DECIDE(SYS_tgkill, 0, BPF_JEQ, self, YES, NO),
        RETURN(YES),
    };
    // Its programs have to stay its descendants, since that is how the gate knows whose they are.
    static const struct sock_filter with_programs[] = {
        LOAD(nr),
        REFUSE_SEPARATING,
        DECIDE(SYS_clone, 0, BPF_JSET, CLONE_PARENT, NO, YES),
        IF(BPF_JEQ, SYS_prctl, 0, 5),
        LOAD(args[0]),
        IF(BPF_JEQ, PR_SET_CHILD_SUBREAPER, 0, 3),
        LOAD(args[1]),
        IF(BPF_JEQ, 0, 0, 1),
        RETURN(NO),
        RETURN(YES),
    };
    return has_programs ? install(with_programs, sizeof with_programs) : install(alone, sizeof alone);
}
