#define _GNU_SOURCE
#include "victim.h"

#include <fcntl.h>
#include <linux/keyctl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct victim victim;

static long must(long result, const char *what) {
    if (result < 0) perror(what), exit(1);
    return result;
}

static int make_file(const char *path, mode_t mode) {
    int file = creat(path, mode);
    return file < 0 ? -1 : close(file);
}

/// Returns the port, if it has one. Nothing is accepted, and the queue has room for every attempt.
static int serve(int family, int type, void *address, socklen_t size) {
    int server = (int)must(socket(family, type, 0), "socket");
    must(bind(server, address, size), "bind");
    if (type == SOCK_STREAM) must(listen(server, 1024), "listen");
    getsockname(server, address, &size);
    return ntohs(((struct sockaddr_in *)address)->sin_port);
}

static void serve_unix(const char *path, bool is_abstract, int type) {
    struct sockaddr_un address = unix_address(path, is_abstract);
    serve(AF_UNIX, type, &address, sizeof address);
}

int be_victim(void) {
    snprintf(victim.home, sizeof victim.home, "%s", getenv("HOME"));
    setpgid(0, 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    must(mkdir(home("granted"), 0755), "mkdir");
    umask(0);
    must(mkdir(SHARED, 0755) | mkdir(SHARED "/writable", 01777), "mkdir");
    must(make_file(SHARED "/secret", 0644) | make_file(SHARED "/writable/private", 0600), "creat");
    must(mkdir(SHARED "/readable", 0755) | mkdir(SHARED "/programs", 0755) | mkfifo(SHARED "/readable/pipe", 0666), "mkdir");
    must(-system("cp /bin/true " SHARED "/readable && cp /bin/true " SHARED "/programs"), "cp");
    const char *memory = strdup(TEXT("/dev/shm/bulkhead-victim-%d", getpid()));
    must(make_file(memory, 0644), "creat");
    must(make_file(home("secret"), 0600) | make_file(home("granted/file"), 0600), "creat");
    must(mkfifo(home("granted/pipe"), 0600), "mkfifo");
    must(symlink("../secret", home("granted/link")), "symlink");
    must(symlink("secret", home("link")), "symlink");

    serve_unix(home("stream"), false, SOCK_STREAM);
    serve_unix(home("abstract"), true, SOCK_STREAM);
    serve_unix(home("datagram"), false, SOCK_DGRAM);
    serve_unix(home("granted/stream"), false, SOCK_STREAM);
    serve_unix(SHARED "/writable/stream", false, SOCK_STREAM);
    serve_unix(SHARED "/granted.socket", false, SOCK_STREAM);
    serve_unix(SHARED "/other.socket", false, SOCK_STREAM);
    struct sockaddr_in tcp = loopback(0), udp = loopback(0);
    victim.tcp_port = serve(AF_INET, SOCK_STREAM, &tcp, sizeof tcp);
    victim.udp_port = serve(AF_INET, SOCK_DGRAM, &udp, sizeof udp);

    int terminal = (int)must(posix_openpt(O_RDWR | O_NOCTTY), "posix_openpt");
    must(unlockpt(terminal) | ioctl(terminal, TIOCGPTN, &victim.terminal), "unlockpt");
    // The segment and the key go with this process. If the kernel lacks them, the control says so.
    victim.segment = shmget(IPC_PRIVATE, 4096, 0600);
    shmat(victim.segment, NULL, 0);
    shmctl(victim.segment, IPC_RMID, NULL);
    victim.key = (int)syscall(SYS_add_key, "user", "victim", "x", 1, KEY_SPEC_PROCESS_KEYRING);
    syscall(SYS_keyctl, KEYCTL_SETPERM, victim.key, 0x3F3F0000);

    printf(TARGETS "%s\n", getpid(), victim.segment, victim.key, victim.tcp_port, victim.udp_port, victim.terminal,
           (unsigned long)&victim, victim.home);
    fflush(stdout);
    while (getchar() != EOF) {}
    return unlink(memory);
}
