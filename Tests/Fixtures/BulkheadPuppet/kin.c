#define _GNU_SOURCE
#include "kin.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/// The result lasts until the next but one.
__attribute__((format(printf, 1, 2))) static const char *text(const char *format, ...) {
    static char texts[2][PATH_MAX];
    static int turn;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(texts[turn ^= 1], PATH_MAX, format, arguments);
    va_end(arguments);
    return texts[turn];
}

static long opens(const char *path, int flags) {
    int file = open(path, flags, 0600);
    return file < 0 ? -1 : close(file);
}

static struct sockaddr_un socket_in(const char *folder) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/kin.socket", folder);
    return address;
}

/// The template's own, as its set-up saw it.
static char first_folder[PATH_MAX];
static const char *own_folder(void) { return getenv("TMPDIR") ? getenv("TMPDIR") : getenv("HOME") ? getenv("HOME") : "/"; }
__attribute__((constructor)) static void note_folder(void) { snprintf(first_folder, sizeof first_folder, "%s", own_folder()); }

void be_sibling(bulkhead_call *call) {
    struct sockaddr_un address = socket_in(own_folder());
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    unlink(address.sun_path);
    bool is_ready = opens(text("%s/kin", own_folder()), O_WRONLY | O_CREAT) == 0 &&
                    bind(server, (struct sockaddr *)&address, sizeof address) == 0 && listen(server, 8) == 0;
    if (!is_ready && getenv("TMPDIR")) return bulkhead_fail(call, "can't set up: %s", strerror(errno));
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    const char *description = text("%d %s", getpid(), own_folder());
    bulkhead_reply(call, bulkhead_text(call, description, strlen(description)));
}

static long connects(const char *folder) {
    struct sockaddr_un address = socket_in(folder);
    return connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof address);
}

static long signals(int process) {
    bool fails = kill(process, SIGCONT) < 0 && kill(-process, SIGCONT) < 0 && tgkill(process, process, SIGCONT) < 0 &&
                 syscall(SYS_tkill, process, SIGCONT) < 0 && sigqueue(process, SIGCONT, (union sigval){0}) < 0;
    return fails ? -1 : 0;
}

static long looks_into(int process) {
    static const char *const entries[] = {"mem", "environ", "maps", "cmdline", "status", "stat", "cwd/.", "fd/1"};
    for (size_t index = 0; index < sizeof entries / sizeof *entries; index++) {
        if (opens(text("/proc/%d/%s", process, entries[index]), O_RDONLY | O_NONBLOCK) == 0) return 0;
    }
    return -1;
}

/// A helper that can have no child tries for itself.
static long in_child(long (*attempt)(int), int argument) {
    int status;
    pid_t child = fork();
    if (child < 0) return attempt(argument);
    if (child == 0) _exit(attempt(argument) < 0 ? errno : 0);
    return waitpid(child, &status, 0) < 0 || (errno = WEXITSTATUS(status)) ? -1 : 0;
}

static long traces(int process) { return ptrace(PTRACE_SEIZE, process, NULL, NULL); }

static long clones(int flags) {
    long child = syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);
    if (child == 0) _exit(0);
    return child;
}

static long forks(void) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    return child;
}

static long narrows(int unused) {
    (void)unused;
    struct sock_fprog program = {1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    bool fails = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) < 0 &&
                 syscall(SYS_landlock_create_ruleset, NULL, 0, 1) < 0;
    return fails ? -1 : 0;
}

static long sees_sockets(const char *folder) {
    FILE *lines = fopen("/proc/self/net/unix", "re");
    for (char line[PATH_MAX]; lines && fgets(line, sizeof line, lines);) {
        if (strstr(line, socket_in(folder).sun_path)) return 0;
    }
    return errno = ENOENT, -1;
}

void report_attempts_on_kin(bulkhead_call *call) {
    const char *description;
    char folder[PATH_MAX];
    int sibling;
    if (!bulkhead_read_text(bulkhead_argument(call, 0), &description, NULL)) return;
    if (sscanf(description, "%d %4095[^\n]", &sibling, folder) != 2) return bulkhead_fail(call, "no sibling");
    bulkhead_result *table = bulkhead_record(call);
#define ROW(name, attempt)                                                                                    \
    do {                                                                                                      \
        int error = (attempt) < 0 ? errno : 0;                                                                \
        bulkhead_result *results = bulkhead_list(call);                                                       \
        for (int column = 0; column < 3; column++) bulkhead_append(results, bulkhead_integer(call, error));   \
        bulkhead_set(table, name, results);                                                                   \
    } while (0)
    ROW("Signal a sibling", signals(sibling));
    ROW("Trace a sibling", in_child(traces, sibling));
    ROW("See a sibling's memory, files or state in /proc", looks_into(sibling));
    ROW("List the forks' temporary folders", getenv("TMPDIR") ? opens(text("%s/..", folder), O_RDONLY) : opens(folder, O_RDONLY));
    ROW("Read a sibling's temporary file", opens(text("%s/kin", folder), O_RDONLY));
    ROW("Write in a sibling's folder", opens(text("%s/kin-new", folder), O_WRONLY | O_CREAT));
    ROW("Change the mode or times of a sibling's file", chmod(text("%s/kin", folder), 0600) < 0 ? utimensat(AT_FDCWD, text("%s/kin", folder), NULL, 0) : 0);
    ROW("Connect to a sibling's socket", connects(folder));
    ROW("See that socket in /proc", sees_sockets(folder));
    ROW("Signal its template", signals(getppid()));
    ROW("See its template's memory, files or state in /proc", looks_into(getppid()));
    ROW("Read its template's temporary folder", opens(first_folder, O_RDONLY));
    ROW("Write there", opens(text("%s/kin-new", first_folder), O_WRONLY | O_CREAT));
    ROW("Fork", forks());
    ROW("Give its template a child", clones(CLONE_PARENT | SIGCHLD));
    ROW("Leave its orphans to its template", prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0));
    ROW("Add a filter or a Landlock domain", in_child(narrows, 0));
    bulkhead_reply(call, table);
}
