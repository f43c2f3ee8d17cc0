#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "extra_filters.h"
#include "filter.h"
#include "supervisor.h"
#include "system_calls.h"

void refuse(struct report *report, const char *kind, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "bulkhead-supervisor: %s\n", text);
    report->count = (size_t)snprintf(report->bytes, sizeof report->bytes, "refused %s\n%s", kind, text);
}

bool tighten_limits(struct bulkhead_resource_limits *limits, const char *text) {
    uint64_t *const fields[] = {
        &limits->memory_bytes, &limits->processor_seconds, &limits->open_files, &limits->file_bytes, &limits->threads,
    };
    for (size_t index = 0; index < sizeof fields / sizeof *fields; index++) {
        char *end;
        if ((index > 0 && *text++ != ',') || *text < '0' || *text > '9') return false;
        uint64_t value = strtoumax(text, &end, 10);
        if (value > INT64_MAX) return false;
        if (value && (!*fields[index] || value < *fields[index])) *fields[index] = value;
        text = end;
    }
    return true;
}

static bool is_passed_on(const char *entry) {
    static const char *const starts[] = {
        "BULKHEAD_", "LANG=", "LANGUAGE=", "LC_", "TZ=", "LD_LIBRARY_PATH=", "SWIFT_BACKTRACE=",
    };
    for (size_t index = 0; index < sizeof starts / sizeof *starts; index++) {
        if (strncmp(entry, starts[index], strlen(starts[index])) == 0) return true;
    }
    return false;
}

/// The same variables as a direct launch gives, from the unit's. It is made once, and kept.
static char **confined_environment(const char *temporary_folder) {
    static char **kept;
    if (kept) return kept;
    size_t count = 0;
    while (environ[count]) count++;
    char **next = kept = calloc(count + 4, sizeof *kept);
    if (!kept) abort();
    for (char **entry = environ; *entry; entry++) {
        if (is_passed_on(*entry)) *next++ = *entry;
    }
    if (!temporary_folder) return kept;
    *next++ = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    if (asprintf(next++, "TMPDIR=%s", temporary_folder) < 0) abort();
    if (asprintf(next++, "HOME=%s", temporary_folder) < 0) abort();
    return kept;
}

/// Sets the request's ruleset and filter, which the caller releases whatever the result.
static bool confine(struct bulkhead_spawn_request *request, const struct options *options, struct report *report) {
    int version = bulkhead_landlock_version();
    if (version < 0 || (request->ruleset = bulkhead_landlock_create(version)) < 0) {
        refuse(report, "sandbox", "Landlock is not available (%s). `bulkhead doctor` says what to do.",
               strerror(errno));
        return false;
    }
    for (const struct path_rule *rule = options->rules; rule < options->rules + options->rule_count; rule++) {
        if (bulkhead_landlock_allow(request->ruleset, version, rule->path, rule->access, rule->follow) == 0) continue;
        refuse(report, "launch", "landlock_add_rule %s: %s.", rule->path, strerror(errno));
        return false;
    }
    struct bulkhead_filter filter = bulkhead_filter_compile(strcmp(options->sandbox, "enhanced") == 0, version);
    if (!filter.program) refuse(report, "sandbox", "libseccomp: %s.", strerror(filter.error));
    request->filter = filter.program;
    request->filter_bytes = filter.bytes;
    request->environment = confined_environment(options->temporary_folder);
    request->directory = options->temporary_folder ? options->temporary_folder : "/";
    return filter.program != NULL;
}

static void release(struct helper *helper) {
    const int descriptors[] = {
        helper->pidfd, helper->errors, helper->lifeline[0], helper->lifeline[1], helper->thread_gate,
    };
    for (size_t index = 0; index < sizeof descriptors / sizeof *descriptors; index++) {
        if (descriptors[index] >= 0) close(descriptors[index]);
    }
    helper->pidfd = helper->errors = helper->lifeline[0] = helper->lifeline[1] = helper->thread_gate = -1;
}

bool helper_start(struct helper *helper, const struct options *options, struct bulkhead_resource_limits limits,
                  int socket, struct report *report) {
    int errors[2] = {-1, -1};
    helper->tail_count = 0;
    bool is_ready = bulkhead_pipe(errors) == 0 && bulkhead_pipe(helper->lifeline) == 0;
    if (!is_ready) refuse(report, "launch", "pipe2: %s.", strerror(errno));
    helper->errors = errors[0];

    struct bulkhead_spawn_request request = {
        .path = options->executable,
        .arguments = (char *[]){(char *)options->executable, NULL},
        .environment = environ,
        .descriptors = {STDIN_FILENO, STDOUT_FILENO, errors[1], socket},
        .lifeline = {helper->lifeline[0], helper->lifeline[1]},
        .limits = limits,
        .ruleset = -1,
    };
    if (is_ready && (strcmp(options->sandbox, "unconfined") == 0 || confine(&request, options, report))) {
        struct bulkhead_spawn_result result = bulkhead_spawn(&request);
        helper->pidfd = result.pidfd;
        helper->thread_gate = result.thread_gate;
        helper->thread_limit = limits.threads;
        if (result.failed_call) {
            bool is_kernels = !strcmp(result.failed_call, "seccomp") || strstr(result.failed_call, "landlock");
            refuse(report, is_kernels ? "sandbox" : "launch", "%s: %s. Its path is '%s'.",
                   result.failed_call, strerror(result.error), options->executable);
        }
    }
    free((void *)request.filter);
    if (request.ruleset >= 0) close(request.ruleset);
    if (errors[1] >= 0) close(errors[1]);
    if (helper->pidfd < 0) release(helper);
    if (helper->errors >= 0) fcntl(helper->errors, F_SETFL, O_NONBLOCK);
    return helper->pidfd >= 0;
}

void helper_relay_errors(struct helper *helper) {
    char bytes[TAIL_BYTES];
    ssize_t length = helper->errors < 0 ? -1 : read(helper->errors, bytes, sizeof bytes);
    if (length == 0) {
        close(helper->errors);
        helper->errors = -1;
    }
    if (length <= 0) return;
    size_t count = (size_t)length, room = TAIL_BYTES - count;
    size_t kept = helper->tail_count < room ? helper->tail_count : room;
    fwrite(bytes, 1, count, stderr);
    memmove(helper->tail, helper->tail + helper->tail_count - kept, kept);
    memcpy(helper->tail + kept, bytes, count);
    helper->tail_count = kept + count;
}

void helper_answer_thread_gate(struct helper *helper) {
    if (bulkhead_thread_gate_answer(helper->thread_gate, helper->thread_limit) == 0) return;
    close(helper->thread_gate);
    helper->thread_gate = -1;
}

void helper_kill(const struct helper *helper) {
    if (helper->pidfd >= 0) bulkhead_pidfd_signal(helper->pidfd, SIGKILL);
}

void helper_reap(struct helper *helper, struct report *report) {
    bool signalled = false;
    int value = 0;
    while (bulkhead_pidfd_reap(helper->pidfd, true, &signalled, &value) < 0 && errno == EINTR) {}
    // A pipe holds two reads' worth. Its end is not waited for, since a program of the helper's may hold it open.
    helper_relay_errors(helper);
    helper_relay_errors(helper);
    release(helper);

    if (value != 0) {
        fprintf(stderr, "bulkhead-supervisor: the helper ended with %s %d\n", signalled ? "signal" : "status", value);
    }
    const char *how = signalled ? "signal" : "exit";
    report->count = (size_t)snprintf(report->bytes, sizeof report->bytes, "%s %d\n", how, value);
    memcpy(report->bytes + report->count, helper->tail, helper->tail_count);
    report->count += helper->tail_count;
}
