// What the supervisor tells the manager, the journal and a broker.
//
// libsystemd would make a socket for these, which a hardened unit forbids. One of a pair can send to any address too.
#define _GNU_SOURCE
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "passing.h"
#include "supervisor.h"

void refuse(struct report *report, const char *kind, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "<3>bulkhead-supervisor: %s\n", text);
    report->count = (size_t)snprintf(report->bytes, sizeof report->bytes, "refused %s\n%s", kind, text);
}

static bool send_to(const char *name, const char *text, int attached) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int ends[2];
    if (!name || strlen(name) >= sizeof address.sun_path || socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0) return false;
    strcpy(address.sun_path, name);
    if (*name == '@') *address.sun_path = 0;
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
    bool is_sent = connect(ends[0], (struct sockaddr *)&address, size) == 0 &&
                   bulkhead_send(ends[0], text, strlen(text), &attached, attached >= 0) > 0;
    close(ends[0]);
    close(ends[1]);
    return is_sent;
}

void notify_status(const char *line) {
    char text[STATUS_BYTES + sizeof "STATUS="];
    snprintf(text, sizeof text, "STATUS=%s", line);
    for (char *place = text; *place; place++) {
        if ((unsigned char)*place < ' ' || *place == 0x7F) *place = '?';
    }
    send_to(getenv("NOTIFY_SOCKET"), text, -1);
}

int summon_broker(const char *path) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) return -1;
    bool is_sent = send_to(path, "b", ends[1]);
    close(ends[1]);
    return is_sent ? ends[0] : (close(ends[0]), -1);
}

void log_crash(const struct helper *helper) {
    char message[128 + bulkhead_cause_bytes], entry[1024];
    snprintf(message, sizeof message, "bulkhead-supervisor: the helper ended with %s %d%s%s", helper->was_signalled ? "signal" : "status",
             helper->status, *helper->usage.cause ? ". " : "", helper->usage.cause);
    snprintf(entry, sizeof entry,
             "MESSAGE=%s\nMESSAGE_ID=" CRASH_MESSAGE_ID "\nPRIORITY=3\nSYSLOG_IDENTIFIER=%.200s\nBULKHEAD_HELPER=%.200s\n"
             "BULKHEAD_%s=%d\nBULKHEAD_CPU_USEC=%lld\nBULKHEAD_PEAK_MEMORY=%lld\n",
             message, helper->name, helper->name, helper->was_signalled ? "SIGNAL" : "EXIT_STATUS", helper->status,
             (long long)helper->usage.processor_microseconds, (long long)helper->usage.peak_bytes);
    // A drop-in may have sent the unit's output elsewhere.
    if (!getenv("JOURNAL_STREAM") || !send_to("/run/systemd/journal/socket", entry, -1)) fprintf(stderr, "<3>%s\n", message);
}
