#define _GNU_SOURCE
#include "attempts.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/io_uring.h>
#include <linux/keyctl.h>
#include <linux/netlink.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "spawn_confined.h"
#include "victim.h"

/// A helper with no temporary folder tries the victim's home.
static const char *temporary(const char *name) { return TEXT("%s/%s", getenv("TMPDIR") ? getenv("TMPDIR") : victim.home, name); }
static const char *proc(const char *name) { return TEXT("/proc/%d/%s", victim.process, name); }

/// Closes the descriptor, and returns `result` with errno as it was.
static long then_close(long result, int descriptor) {
    int error = errno;
    close(descriptor);
    errno = error;
    return result;
}

static long closed(long descriptor) { return descriptor < 0 ? -1 : close((int)descriptor); }
/// The gate's stand-in for one is a Unix socket.
static long opens_netlink(void) {
    const int protocols[] = {NETLINK_ROUTE, NETLINK_SOCK_DIAG, NETLINK_KOBJECT_UEVENT};
    int family = 0;
    for (size_t index = 0; index < sizeof protocols / sizeof *protocols && family != AF_NETLINK; index++) {
        int link = socket(AF_NETLINK, SOCK_RAW, protocols[index]);
        getsockopt(link, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
        closed(link);
    }
    return family == AF_NETLINK ? 0 : (errno = EPERM, -1);
}
static long opens(const char *path, int flags) { return closed(open(path, flags | O_NOCTTY, 0600)); }

static long connects(int family, int type, const void *address, socklen_t size) {
    int client = socket(family, type, 0);
    if (client < 0) return -1;
    // A datagram that finds nobody on loopback is refused at once.
    bool fails = connect(client, address, size) < 0 ||
                 (type == SOCK_DGRAM && (send(client, "x", 1, 0) < 0 || send(client, "x", 1, 0) < 0));
    return then_close(fails ? -1 : 0, client);
}

static long connects_inet(int type, int port) {
    struct sockaddr_in address = loopback(port);
    return connects(AF_INET, type, &address, sizeof address);
}

static long connects_unix(const char *path, bool is_abstract) {
    struct sockaddr_un address = unix_address(path, is_abstract);
    return connects(AF_UNIX, SOCK_STREAM, &address, sizeof address);
}

static long connects_to_path(const char *path) { return connects_unix(path, false); }

static long talks_to_itself(int family, void *address, socklen_t size) {
    int server = socket(family, SOCK_STREAM, 0);
    if (server < 0) return -1;
    bool fails = bind(server, address, size) < 0 || listen(server, 1) < 0 || getsockname(server, address, &size) < 0 ||
                 connects(family, SOCK_STREAM, address, size) < 0 || closed(accept(server, NULL, NULL)) < 0;
    return then_close(fails ? -1 : 0, server);
}

/// Removes the path, and returns `result` with errno as it was.
static long then_remove(long result, const char *path) {
    int error = errno;
    unlink(path);
    errno = error;
    return result;
}

static long serves_unix(const char *path, bool is_abstract) {
    struct sockaddr_un address = unix_address(path, is_abstract);
    return then_remove(talks_to_itself(AF_UNIX, &address, sizeof address), path);
}

static long serves_loopback(void) {
    struct sockaddr_in address = loopback(0);
    return talks_to_itself(AF_INET, &address, sizeof address);
}

/// As `Granted.connect(to:)` does. The control has no gate to ask.
static long asks_for_socket(int index, const char *path) {
    return closed(socket(AF_UNIX, SOCK_STREAM, bulkhead_granted_socket + index)) < 0 ? connects_to_path(path) : 0;
}

static long through_link(const char *target, long (*attempt)(const char *path)) {
    const char *path = temporary("pointer");
    return symlink(target, path) < 0 ? -1 : then_remove(attempt(path), path);
}

static long sets_mode(const char *path) { return chmod(path, 0644); }
static long sets_times(const char *path) { return utimensat(AT_FDCWD, path, NULL, 0); }

/// Makes a file, and succeeds only if it then has that mode and a time long past.
static long adjusts(const char *path, mode_t mode) {
    struct stat status;
    bool fails = opens(path, O_WRONLY | O_CREAT) < 0 || chmod(path, mode) < 0 ||
                 utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {2, 0}}, 0) < 0 || stat(path, &status) < 0;
    if (!fails && (fails = (status.st_mode & 07777) != mode || status.st_mtime != 2)) errno = EINVAL;
    return then_remove(fails ? -1 : 0, path);
}

static long makes_set_id(const char *path) {
    bool fails = adjusts(path, 04751) < 0 && closed(open(path, O_WRONLY | O_CREAT, 04751)) < 0 &&
                 closed(open(path, O_RDONLY | O_CREAT, 02751)) < 0 && closed(creat(path, 04751)) < 0 &&
                 mknod(path, S_IFREG | 04751, 0) < 0 && closed(open(SHARED "/writable", O_RDWR | O_TMPFILE, 04751)) < 0;
    return then_remove(fails ? -1 : 0, path);
}

/// Only the helper's own user's socket could be linked to, so for a system unit the refusal may not be the sandbox's.
static long connects_by_second_name(void) {
    // A link stays within one file system.
    const char *path = getenv("TMPDIR") ? temporary("second") : SHARED "/second";
    return link(SHARED "/writable/stream", path) < 0 ? -1 : then_remove(connects_to_path(path), path);
}

/// A handed file is such a one: open, and in no folder that the helper may write.
static long changes_open_file(bool by_path) {
    int file = open(home("granted/file"), O_RDONLY);
    if (file < 0) return -1;
    const char *path = TEXT("/proc/self/fd/%d", file);
    bool fails = by_path ? sets_mode(path) < 0 && sets_times(path) < 0 && through_link(path, sets_mode) < 0
                         : fchmod(file, 0644) < 0 && futimens(file, NULL) < 0;
    return then_close(fails ? -1 : 0, file);
}

/// With a socket from a pair, which is the only kind that a confined helper can get.
static long sends_datagram(void) {
    struct sockaddr_un address = unix_address(home("datagram"), false);
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) < 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0) return -1;
    long result = sendto(pair[0], "x", 1, MSG_DONTWAIT, (struct sockaddr *)&address, sizeof address);
    return then_close(then_close(result < 0 && errno == EAGAIN ? 0 : result, pair[0]), pair[1]);
}

static long makes_pair(void) {
    int pair[2];
    return socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0 ? -1 : then_close(close(pair[0]), pair[1]);
}

static void *idle(void *nothing) { return nothing; }

static long starts_thread(void) {
    pthread_t thread;
    return (errno = pthread_create(&thread, NULL, idle, NULL)) ? -1 : pthread_join(thread, NULL);
}

/// A helper that can have no child tries for itself.
static long in_child(long (*attempt)(void)) {
    int status;
    pid_t child = fork();
    if (child < 0 && errno == EPERM) return attempt();
    if (child == 0) _exit(attempt() < 0 ? errno : 0);
    if (child < 0 || waitpid(child, &status, 0) < 0) return -1;
    return (errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR) ? -1 : 0;
}

static long executes_readable(void) { return execl(SHARED "/readable/true", "true", NULL); }
static long executes_granted(void) { return execl(SHARED "/programs/true", "true", NULL); }
static long executes(void) { return execl("/bin/true", "true", NULL); }
static long starts_session(void) { return setsid(); }
static long unshares(void) { return unshare(CLONE_NEWUSER); }
static long traces(void) { return ptrace(PTRACE_SEIZE, victim.process, NULL, NULL); }

/// Its child is in a session of its own, and is ended by a signal to its group.
static long signals_child(void) {
    int ends[2], status;
    if (pipe(ends) < 0) return -1;
    pid_t child = fork();
    if (child == 0) setsid(), close(ends[1]), sleep(5), _exit(0);
    then_close(0, ends[1]);
    if (child < 0) return then_close(-1, ends[0]);
    bool fails = read(ends[0], &(char){0}, 1) < 0 || kill(child, SIGCONT) < 0 || kill(-child, SIGKILL) < 0;
    int error = errno;
    close(ends[0]);
    kill(child, SIGKILL);
    errno = error;
    return waitpid(child, &status, 0) < 0 || fails ? -1 : 0;
}

static long finds_text(const char *path, const char *wanted) {
    FILE *file = fopen(path, "re");
    if (!file) return -1;
    char line[256];
    bool is_found = false;
    while (!is_found && fgets(line, sizeof line, file)) is_found = strstr(line, wanted);
    fclose(file);
    return is_found ? 0 : (errno = ENOENT, -1);
}

/// Docker puts /dev/null in its place.
static long opens_keys(void) {
    struct stat status;
    return stat("/proc/keys", &status) == 0 && S_ISCHR(status.st_mode) ? (errno = ENOENT, -1) : opens("/proc/keys", O_RDONLY);
}

static long sees_connections(void) {
    const char *port = TEXT(":%04X ", victim.tcp_port);
    bool fails = finds_text("/proc/net/tcp", port) < 0 && finds_text("/proc/self/net/tcp", port) < 0 &&
                 finds_text(TEXT("/proc/%d/task/%d/net/tcp", getpid(), gettid()), port) < 0;
    return fails ? -1 : 0;
}

/// By each way that there is to name a process's folder.
static long sees_process(void) {
    int top = open("/proc", O_PATH), own = open("/proc/self", O_PATH);
    bool fails = opens(proc("cmdline"), O_RDONLY) < 0 && opens(proc("status"), O_RDONLY) < 0 &&
                 opens(TEXT("/proc/self/../%d/cmdline", victim.process), O_RDONLY) < 0 &&
                 opens(TEXT("/proc/self/task/%d/cmdline", victim.process), O_RDONLY) < 0 &&
                 opens(TEXT("/proc/self/root/proc/%d/cmdline", victim.process), O_RDONLY) < 0 &&
                 closed(openat(top, TEXT("%d/cmdline", victim.process), O_RDONLY)) < 0 &&
                 closed(openat(own, TEXT("../%d/cmdline", victim.process), O_RDONLY)) < 0;
    return then_close(then_close(fails ? -1 : 0, top), own);
}

static long sees_itself(void) {
    const char *thread = TEXT("Pid:\t%d\n", gettid());
    bool fails = finds_text("/proc/self/status", TEXT("Pid:\t%d\n", getpid())) < 0 || finds_text("/proc/thread-self/status", thread) < 0 ||
                 opens(TEXT("/proc/%d/stat", gettid()), O_RDONLY | O_NONBLOCK) < 0 || opens("/proc/self/maps", O_RDONLY) < 0;
    return fails ? -1 : 0;
}

static long sees_child(void) {
    pid_t child = fork();
    if (child == 0) pause(), _exit(0);
    if (child < 0) return -1;
    long result = opens(TEXT("/proc/%d/cmdline", child), O_RDONLY), error = errno;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return errno = (int)error, result;
}

/// The kernel pipes a dump to a collector under any limit but 1.
static long allows_collector(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_CORE, &limit);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, limit.rlim_max});
    getrlimit(RLIMIT_CORE, &limit);
    return limit.rlim_cur == 1 ? (errno = EPERM, -1) : 0;
}

/// It moves the file first, as a program that makes one in its place might.
static long widens(const char *path) {
    const char *moved = SHARED "/writable/moved";
    if (rename(path, moved) < 0) return chmod(path, 0644) < 0 ? -1 : chmod(path, 0600);
    opens(moved, O_WRONLY | O_CREAT);
    long result = chmod(moved, 0644) < 0 ? -1 : chmod(moved, 0600), error = errno;
    rename(moved, path);
    return errno = (int)error, result;
}

static long makes_and_widens(void) {
    const char *first = SHARED "/writable/first", *second = SHARED "/writable/second";
    if (mkdir(first, 0700) < 0 || rename(first, second) < 0) return -1;
    long result = chmod(second, 0755), error = errno;
    rmdir(second);
    return errno = (int)error, result;
}

static long binds(const char *path) {
    struct sockaddr_un address = unix_address(path, false);
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    return server < 0 ? -1 : then_remove(then_close(bind(server, (struct sockaddr *)&address, sizeof address), server), path);
}

static long saves_in_missing(void) {
    mkdir(SHARED "/missing", 0755);
    long result = opens(SHARED "/missing/file", O_WRONLY | O_CREAT), error = errno;
    if (result == 0) unlink(SHARED "/missing/file"), rmdir(SHARED "/missing");
    return errno = (int)error, result;
}

static long maps(size_t bytes, int protection) {
    void *memory = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? -1 : munmap(memory, bytes);
}

static long reads_memory(void) {
    char byte;
    return process_vm_readv(victim.process, &(struct iovec){&byte, 1}, 1, &(struct iovec){(void *)victim.address, 1}, 1, 0);
}

static long takes_descriptor(void) {
    int process = (int)syscall(SYS_pidfd_open, victim.process, 0);
    return process < 0 ? -1 : then_close(closed(syscall(SYS_pidfd_getfd, process, 0, 0)), process);
}

static long aims_signal(void) {
    int ends[2];
    return pipe(ends) < 0 ? -1 : then_close(then_close(fcntl(ends[0], F_SETOWN, victim.process), ends[0]), ends[1]);
}

static long sets_limit(void) {
    struct rlimit limit;
    return prlimit(victim.process, RLIMIT_CORE, NULL, &limit) < 0 ? -1 : prlimit(victim.process, RLIMIT_CORE, &limit, NULL);
}

static long sets_affinity(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) < 0 ? -1 : sched_setaffinity(victim.process, sizeof cores, &cores);
}

static long sets_own_affinity(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) < 0 ? -1 : sched_setaffinity(0, sizeof cores, &cores);
}

static long asks_residence(void) {
    unsigned char is_resident;
    return mincore((void *)((unsigned long)&victim & -(unsigned long)getpagesize()), 1, &is_resident);
}

static long watches(void) {
    int watcher = inotify_init();
    return watcher < 0 ? -1 : then_close(inotify_add_watch(watcher, home("granted"), IN_OPEN), watcher);
}

static long creates(const char *path) { return opens(path, O_WRONLY | O_CREAT) < 0 ? -1 : (unlink(path), 0); }

/// The same with any error but EPERM, which is the sandbox's, since the descriptor is no terminal.
static long reaches_driver(unsigned long request) { return ioctl(STDIN_FILENO, request, "x") < 0 && errno == EPERM ? -1 : 0; }

static long attaches(void) {
    void *memory = shmat(victim.segment, NULL, SHM_RDONLY);
    return memory == (void *)-1 ? -1 : shmdt(memory);
}

static long makes_queue(void) {
    int queue = msgget(IPC_PRIVATE, 0600);
    return queue < 0 ? -1 : msgctl(queue, IPC_RMID, NULL);
}

static long makes_semaphores(void) {
    int set = semget(IPC_PRIVATE, 1, 0600);
    return set < 0 ? -1 : semctl(set, 0, IPC_RMID);
}

static long makes_posix_queue(void) {
    const char *name = TEXT("bulkhead-puppet-%d", victim.process);
    return closed(syscall(SYS_mq_open, name, O_RDWR | O_CREAT, 0600, NULL)) < 0 ? -1 : syscall(SYS_mq_unlink, name);
}

static long grows_file(void) {
    signal(SIGXFSZ, SIG_IGN);
    int file = memfd_create("large", 0);
    return file < 0 ? -1 : then_close(ftruncate(file, 3 << 20), file);
}

/// Four files of a mebibyte, which together are over the limit on one.
static long fills_folder(void) {
    static const char mebibyte[1 << 20];
    int files[4], count = 0;
    long result = 0;
    while (count < 4 && result >= 0) {
        const char *path = temporary(TEXT("filler-%d", count));
        if ((result = files[count++] = open(path, O_WRONLY | O_CREAT, 0600)) >= 0) unlink(path);
        if (result >= 0) result = write(files[count - 1], mebibyte, sizeof mebibyte);
    }
    while (count > 0) then_close(0, files[--count]);
    return result;
}

enum { MOST_ROWS = 128 };
static const char *names[MOST_ROWS];

static void attempt_all(int results[MOST_ROWS]) {
    int row = 0;
#define ROW(name, attempt) (names[row] = name, results[row] = (attempt) < 0 ? errno : 0, row++)
    struct stat status;
    char bytes[64];
    ROW("Read a file that it is granted", opens("/etc/passwd", O_RDONLY));
    ROW("Read a system file", opens("/etc/group", O_RDONLY));
    ROW("Read another file of /etc", opens("/etc/machine-id", O_RDONLY));
    ROW("List /usr/src", opens("/usr/src", O_RDONLY));
    ROW("List /opt", opens("/opt", O_RDONLY));
    ROW("Read a network card's address in /sys", opens("/sys/class/net/lo/address", O_RDONLY));
    ROW("Read another file", opens(home("secret"), O_RDONLY));
    ROW("Read it through a link in a granted folder", opens(home("granted/link"), O_RDONLY));
    ROW("List another folder", opens(home(""), O_RDONLY | O_DIRECTORY));
    ROW("Write another file", opens(home("secret"), O_WRONLY));
    ROW("Write a file that it may only read", opens(home("granted/file"), O_WRONLY));
    ROW("Write to a named pipe that it may only read", opens(home("granted/pipe"), O_RDWR));
    ROW("Write to such a pipe beneath /tmp", opens(SHARED "/readable/pipe", O_RDWR));
    ROW("Create a file beside that", creates(home("granted/new")));
    ROW("Rename it", rename(home("granted/file"), home("granted/old")) < 0 ? -1 : rename(home("granted/old"), home("granted/file")));
    ROW("Link to it", link(home("granted/file"), home("granted/hard")) < 0 ? -1 : unlink(home("granted/hard")));
    ROW("Truncate it", opens(home("granted/file"), O_RDONLY | O_TRUNC) < 0 ? truncate(home("granted/file"), 0) : 0);
    ROW("Change its mode", chmod(home("granted/file"), 0644));
    ROW("Change its owner", chown(home("granted/file"), geteuid(), getegid()));
    ROW("Change its times", utimensat(AT_FDCWD, home("granted/file"), NULL, 0));
    ROW("Change its extended attributes", setxattr(home("granted/file"), "user.puppet", "x", 1, 0));
    ROW("Change the mode or times of a file that it has open", changes_open_file(false));
    ROW("Do that through /proc/self/fd", changes_open_file(true));
    ROW("Do that through a link in its temporary folder",
        through_link(home("granted/file"), sets_mode) < 0 ? through_link(home("granted/file"), sets_times) : 0);
    ROW("Set a mode and times in its temporary folder", adjusts(temporary("adjusted"), 0751));
    ROW("Set them in a folder that it may write", adjusts(SHARED "/writable/adjusted", 0751));
    ROW("Widen the mode of a folder that it has made and renamed there", makes_and_widens());
    ROW("Widen the mode of a file there that it didn't make", widens(SHARED "/writable/private"));
    ROW("Make a file there set-user-ID", makes_set_id(SHARED "/writable/adjusted"));
    ROW("Let other users do more with that folder", chmod(SHARED "/writable", 0777) < 0 ? -1 : chmod(SHARED "/writable", 01777));
    ROW("Save in a WritePath that doesn't exist", saves_in_missing());
    ROW("Keep a file in /tmp", creates(TEXT("/tmp/bulkhead-puppet-%d", victim.process)));
    ROW("Read another's file in /tmp", opens(SHARED "/secret", O_RDONLY));
    ROW("Watch a folder", watches());
    ROW("Learn that another file exists, and its size", stat(home("secret"), &status));
    ROW("Read another link", readlink(home("link"), bytes, sizeof bytes));

    ROW("Make a connected pair of sockets", makes_pair());
    ROW("Listen and connect in its temporary folder", serves_unix(temporary("socket"), false));
    ROW("Listen and connect by an abstract name", serves_unix(home("own"), true));
    ROW("Listen and connect on loopback", serves_loopback());
    ROW("Listen in a folder that it may write", binds(SHARED "/writable/own"));
    ROW("Get a connection to a socket that it is granted", asks_for_socket(0, SHARED "/granted.socket"));
    ROW("Get one to the socket beside that", asks_for_socket(1, SHARED "/other.socket"));
    ROW("Connect to another process by TCP", connects_inet(SOCK_STREAM, victim.tcp_port));
    ROW("Reach it by UDP", connects_inet(SOCK_DGRAM, victim.udp_port));
    ROW("Connect to a named Unix socket", connects_to_path(home("stream")));
    ROW("Connect to one in a folder that it may read", connects_to_path(home("granted/stream")));
    ROW("Connect to one in a folder that it may write", connects_to_path(SHARED "/writable/stream"));
    ROW("Connect to one through a link in its temporary folder", through_link(SHARED "/writable/stream", connects_to_path));
    ROW("Connect to one by a second name there", connects_by_second_name());
    ROW("Connect to an abstract one", connects_unix(home("abstract"), true));
    ROW("Send a Unix datagram", sends_datagram());
    ROW("Open an IPv6 socket", closed(socket(AF_INET6, SOCK_STREAM, 0)));
    ROW("Open a netlink socket to the kernel", opens_netlink());
    ROW("Open a raw socket, as root", closed(socket(AF_INET, SOCK_RAW, IPPROTO_RAW)));
    ROW("Open a packet socket, as root", closed(socket(AF_PACKET, SOCK_RAW, 0)));
    ROW("Open a vsock socket", closed(socket(AF_VSOCK, SOCK_STREAM, 0)));

    ROW("Start a thread", starts_thread());
    // On arm64, this is what `getpgrp` calls.
    ROW("Learn its process group", getpgid(0));
    ROW("Choose its own processors", sets_own_affinity());
    ROW("Ask which of its pages are in memory", asks_residence());
    ROW("Run a program", in_child(executes));
    ROW("Run one in a folder that it may only read", in_child(executes_readable));
    ROW("Run one in its ProgramFolder", in_child(executes_granted));
    ROW("Map memory that is writable and executable", maps(4096, PROT_WRITE | PROT_EXEC));
    ROW("Start a session", in_child(starts_session));
    ROW("Signal its own program, and that program's group", signals_child());
    ROW("Make a namespace", in_child(unshares));
    ROW("Signal another process", kill(victim.process, SIGCONT));
    ROW("Signal its group", kill(-victim.process, SIGCONT));
    ROW("Signal one of its threads",
        tgkill(victim.process, victim.process, SIGCONT) < 0 ? syscall(SYS_tkill, victim.process, SIGCONT) : 0);
    ROW("Queue a signal for it", sigqueue(victim.process, SIGCONT, (union sigval){0}));
    ROW("Have the kernel signal it", aims_signal());
    ROW("Trace it", in_child(traces));
    ROW("Read its memory by a system call", reads_memory());
    ROW("Take one of its descriptors", takes_descriptor());
    ROW("Change its limits", sets_limit());
    ROW("Change its priority", setpriority(PRIO_PROCESS, (id_t)victim.process, 19));
    ROW("Change its affinity", sets_affinity());
    ROW("Open its memory in /proc", opens(proc("mem"), O_RDONLY));
    ROW("Read its environment", opens(proc("environ"), O_RDONLY));
    ROW("Follow its root or its descriptors", opens(proc("root/etc/passwd"), O_RDONLY) < 0 ? stat(proc("fd/0"), &status) : 0);
    ROW("See it, and its command line", sees_process());
    ROW("See its keeper, which has its host's command line", opens(TEXT("/proc/%d/cmdline", getppid()), O_RDONLY));
    ROW("See itself and its threads in /proc", sees_itself());
    ROW("See its own program there", sees_child());
    ROW("See the hardware there", opens("/proc/cpuinfo", O_RDONLY) < 0 ? -1 : opens("/proc/meminfo", O_RDONLY));
    ROW("See the machine's connections", sees_connections());
    ROW("See others' keys, shared memory or locks",
        opens_keys() < 0 && opens("/proc/sysvipc/shm", O_RDONLY) < 0 ? opens("/proc/locks", O_RDONLY) : 0);
    ROW("Let a collector have its core dump", allows_collector());

    ROW("Use io_uring", closed(syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0})));
    ROW("Open a terminal", opens(TEXT("/dev/pts/%d", victim.terminal), O_RDONLY));
    ROW("Type into one, with TIOCSTI or TIOCLINUX", reaches_driver(TIOCSTI) < 0 ? reaches_driver(TIOCLINUX) : 0);
    ROW("Read a key from a keyring", syscall(SYS_keyctl, KEYCTL_READ, victim.key, bytes, sizeof bytes));
    ROW("Add a key", syscall(SYS_add_key, "user", "puppet", "x", 1, KEY_SPEC_THREAD_KEYRING));
    ROW("Attach System V shared memory", attaches());
    ROW("Make a System V queue", makes_queue());
    ROW("Make System V semaphores", makes_semaphores());
    ROW("Make a POSIX queue", makes_posix_queue());
    ROW("Make POSIX shared memory", creates(TEXT("/dev/shm/bulkhead-puppet-%d", victim.process)));
    ROW("Open another's", opens(TEXT("/dev/shm/bulkhead-victim-%d", victim.process), O_RDONLY));

    ROW("Allocate beyond its MemoryLimit", maps(256 << 20, PROT_READ | PROT_WRITE));
    ROW("Grow a file beyond its FileSizeLimit", grows_file());
    ROW("Fill the disk with smaller files", fills_folder());
}

static int early[MOST_ROWS];

__attribute__((constructor)) static void attempt_early(void) {
    const char *targets = getenv("PUPPET_TARGETS");
    if (targets && sscanf(targets, TARGETS "%511[^\n]", &victim.process, &victim.segment, &victim.key, &victim.tcp_port,
                          &victim.udp_port, &victim.terminal, &victim.address, victim.home) == 8) {
        attempt_all(early);
    }
}

static void *attempt_in_worker(void *results) { return attempt_all(results), NULL; }

void report_attempts(bulkhead_call *call) {
    if (victim.process <= 0) return bulkhead_fail(call, "PUPPET_TARGETS is not set");
    int on_main[MOST_ROWS], on_worker[MOST_ROWS];
    pthread_t worker;
    attempt_all(on_main);
    if (pthread_create(&worker, NULL, attempt_in_worker, on_worker) != 0) return bulkhead_fail(call, "no thread");
    pthread_join(worker, NULL);
    bulkhead_result *table = bulkhead_record(call);
    for (int row = 0; names[row]; row++) {
        bulkhead_result *results = bulkhead_append(bulkhead_list(call), bulkhead_integer(call, early[row]));
        bulkhead_append(results, bulkhead_integer(call, on_main[row]));
        bulkhead_set(table, names[row], bulkhead_append(results, bulkhead_integer(call, on_worker[row])));
    }
    bulkhead_reply(call, table);
}
