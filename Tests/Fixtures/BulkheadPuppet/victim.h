// The process and the files that the rows of the sandbox table aim at.
#pragma once

#include <arpa/inet.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/un.h>

extern struct victim {
    int process, segment, key, tcp_port, udp_port, terminal;
    unsigned long address;
    char home[512];
} victim;

#define TARGETS "%d %d %d %d %d %d %lx "

// Each of these results lasts until a few more have been asked for.
#define TEXT(...)                              \
    ({                                         \
        static char texts[4][PATH_MAX];        \
        static int turn;                       \
        char *text = texts[turn++ % 4];        \
        snprintf(text, PATH_MAX, __VA_ARGS__); \
        text;                                  \
    })

static inline const char *home(const char *name) { return TEXT("%s/%s", victim.home, name); }
/// What is outside the victim's home has to be where a definition can name it, and a system unit reach it.
#define SHARED "/tmp/bulkhead-puppet"

static inline struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static inline struct sockaddr_un unix_address(const char *path, bool is_abstract) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + is_abstract, sizeof address.sun_path - 1, "%s", path);
    return address;
}

/// Sets up what the attempts aim at, in and beside its home, prints a value for PUPPET_TARGETS, and waits for its input
/// to end.
int be_victim(void);
