// The crashing thread writes the report itself, since nothing outside a sandbox may look into it.
//
// The process is damaged, so any step may fault or hang. Demangling is the likeliest, as it allocates. After a first
// such trouble the report goes on without that, and after a second the process dies at once.
#define _GNU_SOURCE
#include "crash_report.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include "symbols.h"
#include "system_calls.h"

enum { MOST_FRAMES = 48, STACK_BYTES = 512 << 10 };
/// A step has hung once it has been interrupted by so many ticks. A thread that is waiting for a core or a disk gets one
/// tick however long that takes, so a busy machine doesn't cut the report short.
enum { TICK_MICROSECONDS = 50000, MOST_TICKS = 8 };

// A helper in C has neither.
extern char *swift_demangle(const char *, size_t, char *, size_t *, uint32_t) __attribute__((weak));
extern char *__cxa_demangle(const char *, char *, size_t *, int *) __attribute__((weak));

static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGSYS};
static bool is_enabled;
/// A copy of the standard error that it started with, and what that is.
static int spare = -1;
static struct stat original_errors;

static struct {
    atomic_int thread, troubles, ticks;
    int signal;
    uintptr_t addresses[MOST_FRAMES];
    struct code_place places[MOST_FRAMES];
    int count, written;
    bool has_passed_handler;
} crash;

/// Each line is logged as an error.
__attribute__((format(printf, 1, 2))) static void say(const char *format, ...) {
    char line[400] = "<3>";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + strlen(line), sizeof line - strlen(line) - 1, format, arguments);
    va_end(arguments);
    strcat(line, "\n");
    if (write(STDERR_FILENO, line, strlen(line)) < 0) return;
}

static const char *demangled(const char *name) {
    char *result = NULL;
    if (strncmp(name, "$s", 2) == 0 && swift_demangle) result = swift_demangle(name, strlen(name), NULL, NULL, 0);
    if (strncmp(name, "_Z", 2) == 0 && __cxa_demangle) result = __cxa_demangle(name, NULL, NULL, NULL);
    return result ? result : name;
}

static void write_build_ids(void) {
    for (const struct code_place *place = crash.places; place < crash.places + crash.count; place++) {
        const struct code_place *first = crash.places;
        while (first->object != place->object) first++;
        if (first != place || !place->build_id) continue;
        char digits[2 * 32 + 1] = "";
        for (size_t index = 0; index < place->build_id_bytes && index < 32; index++) {
            snprintf(digits + 2 * index, 3, "%02x", place->build_id[index]);
        }
        say("  %.100s has the build ID %s", basename(place->object), digits);
    }
}

static void write_frames(bool is_demangling) {
    for (int index; (index = crash.written) < crash.count; crash.written = index + 1) {
        crash.ticks = 0;
        const struct code_place *place = &crash.places[index];
        crash.places[index] = bulkhead_find_code(crash.addresses[index]);
        const char *name = !place->function ? "???" : is_demangling ? demangled(place->function) : place->function;
        say("  #%d %.240s (%.100s+0x%zx)", index, name, place->object ? basename(place->object) : "", (size_t)place->offset);
    }
    write_build_ids();
}

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *frame, void *unused) {
    (void)unused;
    int was_interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(frame, &was_interrupted);
    if (!crash.has_passed_handler) {
        // This one is in the list already.
        crash.has_passed_handler = was_interrupted;
    } else if (address) {
        // A caller's address is that of the instruction after its call.
        crash.addresses[crash.count++] = address - !was_interrupted;
    }
    return crash.count < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void collect_frames(mcontext_t *machine, const void *fault) {
#if defined(__x86_64__)
    greg_t *counter = &machine->gregs[REG_RIP];
#else
    unsigned long long *counter = &machine->pc;
#endif
    const mcontext_t original = *machine;
    crash.addresses[crash.count++] = (uintptr_t)*counter;
    // After a call through a bad pointer there is no code to unwind, so the walk starts at the caller.
    if (crash.signal == SIGSEGV && (uintptr_t)fault == (uintptr_t)*counter) {
#if defined(__x86_64__)
        *counter = *(greg_t *)machine->gregs[REG_RSP] - 1;
        machine->gregs[REG_RSP] += (greg_t)sizeof(greg_t);
#else
        *counter = machine->regs[30] - 1;
#endif
        crash.addresses[crash.count++] = (uintptr_t)*counter;
    }
    _Unwind_Backtrace(note_frame, NULL);
    *machine = original;
}

/// With SIG_BLOCK it dies when the handler returns, so that a core dump shows the fault as it happened.
static void die(int how) {
    // A collector that takes dumps through a pipe ignores a limit of 0, and one that has a socket ignores any.
    struct rlimit dumps;
    if (getrlimit(RLIMIT_CORE, &dumps) == 0 && dumps.rlim_max <= 1) prctl(PR_SET_DUMPABLE, 0, bulkhead_dying, 0, 0);
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, crash.signal);
    signal(crash.signal, SIG_DFL);
    pthread_sigmask(how, &own, NULL);
    raise(crash.signal);
}

static void handle_trouble(int signal) {
    if (signal == SIGALRM && gettid() != crash.thread) return (void)tgkill(getpid(), crash.thread, SIGALRM);
    if (signal == SIGALRM && ++crash.ticks % MOST_TICKS != 0) return;
    if (atomic_fetch_add(&crash.troubles, 1) == 0) write_frames(false);
    die(SIG_UNBLOCK);
}

static void limit_time(void) {
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handle_trouble, .sa_flags = SA_NODEFER | SA_RESTART}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, TICK_MICROSECONDS}, {0, TICK_MICROSECONDS}}, NULL);
}

static bool has_spare(void) {
    struct stat now;
    return fstat(spare, &now) == 0 && now.st_dev == original_errors.st_dev && now.st_ino == original_errors.st_ino;
}

void bulkhead_drop_spare_for_crash(void) {
    if (has_spare()) close(spare);
    spare = -1;
}

void bulkhead_keep_spare_for_crash(void) {
    // It stays clear of the descriptors that a launcher hands over.
    spare = is_enabled && fstat(STDERR_FILENO, &original_errors) == 0 ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 7) : -1;
}

/// A library may have silenced standard error, and the process may have no descriptor left to read its symbols with.
static void use_spare(void) {
    if (has_spare()) dup2(spare, STDERR_FILENO);
    bulkhead_drop_spare_for_crash();
}

static void handle_fault(int signal, siginfo_t *details, void *context) {
    int error = errno, reporter = 0;
    if (!atomic_compare_exchange_strong(&crash.thread, &reporter, gettid())) {
        if (reporter == gettid()) handle_trouble(signal);
        while (true) pause();
    }
    crash.signal = signal;
    limit_time();
    use_spare();
    // A signal that a process has sent has no address.
    char address[32] = "", thread[16] = "";
    if (details->si_code > 0) snprintf(address, sizeof address, " at address 0x%zx", (size_t)details->si_addr);
    prctl(PR_GET_NAME, thread, 0, 0, 0);
    // What was written last may have no line feed.
    if (write(STDERR_FILENO, "\n", 1) < 0) return die(SIG_BLOCK);
    say(BULKHEAD_CRASH_HEADING "SIG%s%s, in the thread '%s':", sigabbrev_np(signal), address, thread);
    if (error == ENOMEM) say("  " BULKHEAD_CRASH_NO_MEMORY);
    collect_frames(&((ucontext_t *)context)->uc_mcontext, details->si_code > 0 ? details->si_addr : &crash);
    write_frames(true);
    die(SIG_BLOCK);
}

void bulkhead_prepare_thread_for_crash(void) {
    if (!is_enabled) return;
    // RLIMIT_DATA doesn't count memory that is marked as a stack.
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_GROWSDOWN | MAP_NORESERVE;
    void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (stack != MAP_FAILED) sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK_BYTES}, NULL);
}

static void do_nothing(int signal) { (void)signal; }

/// A write to a closed pipe then fails with EPIPE. Ignoring the signal would do that too, but programs would inherit it.
static void survive_closed_pipes(void) {
    struct sigaction present;
    if (sigaction(SIGPIPE, NULL, &present) < 0 || present.sa_handler != SIG_DFL) return;
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
}

// A library's initializers have run by now, and the executable's own come after this.
__attribute__((constructor(101))) static void report_crashes(void) {
    if (!getenv(BULKHEAD_CRASH_VARIABLE)) return;
    unsetenv(BULKHEAD_CRASH_VARIABLE);
    survive_closed_pipes();
    is_enabled = !bulkhead_is_sanitized();
    bulkhead_keep_spare_for_crash();
    bulkhead_prepare_thread_for_crash();
    const struct sigaction action = {.sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    for (size_t index = 0; is_enabled && index < sizeof faults / sizeof *faults; index++) {
        // Swift's own backtracer may have been turned on, and a library's runtime may rely on faults.
        struct sigaction present;
        if (sigaction(faults[index], NULL, &present) == 0 && present.sa_handler == SIG_DFL) sigaction(faults[index], &action, NULL);
    }
}
