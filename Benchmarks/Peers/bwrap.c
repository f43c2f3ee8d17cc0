// What a fresh sandbox costs with bubblewrap: it runs `true`, and `file` on small files, one after another.
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "bench.h"

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void run(char *program, char *file) {
    char *words[] = {"bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", program, file, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    int status;
    CHECK(posix_spawnp(&child, "bwrap", &actions, NULL, words, environ) == 0 && waitpid(child, &status, 0) == child && status == 0);
    posix_spawn_file_actions_destroy(&actions);
}

static void measure(const char *name, char *program, char *const files[4]) {
    run(program, files[0]);
    int count = 0;
    double start = seconds();
    while (seconds() - start < 1) run(program, files[count++ % 4]);
    printf("{\"peer\":\"bwrap\",\"case\":\"%s\",\"value\":%.2f,\"unit\":\"calls/s\"}\n", name, count / (seconds() - start));
}

int main(void) {
    measure("true", "true", (char *[4]){NULL});
    measure("magic", "file", (char *[]){"/etc/passwd", "/etc/group", "/usr/bin/true", "/usr/share/zoneinfo/Etc/UTC"});
    return 0;
}
