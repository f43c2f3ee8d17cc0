#define _GNU_SOURCE
#include "environment.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "crash_report.h"

char *bulkhead_format(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) abort();
    va_end(arguments);
    return text;
}

struct environment {
    char **entries;
    size_t count;
};

static bool have_same_name(const char *entry, const char *other) {
    size_t length = strcspn(entry, "=");
    return length == strcspn(other, "=") && strncmp(entry, other, length) == 0;
}

/// Sets the variable that `name` names, or removes it if `value` is null. Anything from an "=" in `name` is ignored.
static void set(struct environment *environment, const char *name, const char *value) {
    for (size_t index = 0; index < environment->count; index++) {
        if (!have_same_name(environment->entries[index], name)) continue;
        free(environment->entries[index]);
        environment->entries[index] = environment->entries[--environment->count];
        break;
    }
    environment->entries = realloc(environment->entries, (environment->count + 2) * sizeof(char *));
    if (!environment->entries) abort();
    if (value) environment->entries[environment->count++] = bulkhead_format("%.*s=%s", (int)strcspn(name, "="), name, value);
    environment->entries[environment->count] = NULL;
}

static void apply(struct environment *environment, const char *setting) {
    const char *equals = strchr(setting, '=');
    set(environment, setting, equals ? equals + 1 : NULL);
}

static bool is_among(bulkhead_strings names, const char *entry) {
    while (names && *names && !have_same_name(*names, entry)) names++;
    return names && *names;
}

static bool is_passed_on(const struct bulkhead_plan *plan, const char *entry) {
    // These say how to present things, and where libraries are.
    static const char *const usual[] = {"LANG", "LANGUAGE", "TZ", "LD_LIBRARY_PATH", "BULKHEAD_LOG", NULL};
    if (!plan->is_confined || is_among(usual, entry) || strncmp(entry, "LC_", strlen("LC_")) == 0) return true;
    bool is_units = strncmp(entry, "BULKHEAD_", strlen("BULKHEAD_")) == 0 || have_same_name(entry, "SWIFT_BACKTRACE");
    return (is_units && plan->passes_unit_variables) || is_among(plan->variables, entry);
}

char **bulkhead_environment_make(const struct bulkhead_plan *plan, const char *home) {
    struct environment environment = {0};
    // Swift's backtracer can't run confined, and elsewhere keeps a crashed helper alive while its callers wait.
    set(&environment, "SWIFT_BACKTRACE", "enable=no");
    for (char **entry = environ; entry && *entry; entry++) {
        if (is_passed_on(plan, *entry)) apply(&environment, *entry);
    }
    for (bulkhead_strings setting = plan->settings; setting && *setting; setting++) apply(&environment, *setting);
    if (plan->is_confined && !plan->is_enhanced) set(&environment, "PATH", BULKHEAD_HELPER_PATH);
    if (home) set(&environment, "TMPDIR", home);
    if (home) set(&environment, "HOME", home);
    if (plan->state_folder) set(&environment, "STATE_DIRECTORY", plan->state_folder);
    if (plan->runtime_folder) set(&environment, "BULKHEAD_RUNTIME_FOLDER", plan->runtime_folder);
    if (plan->credentials && *plan->credentials) set(&environment, "CREDENTIALS_DIRECTORY", getenv("CREDENTIALS_DIRECTORY"));
    set(&environment, BULKHEAD_CRASH_VARIABLE, "1");
    // These describe one launch, so a helper never inherits the launcher's own.
    set(&environment, "BULKHEAD_BROKER", plan->broker >= 0 && !plan->most_forks ? "1" : NULL);
    set(&environment, "BULKHEAD_BRIEF", plan->client_description >= 0 ? "1" : NULL);
    set(&environment, BULKHEAD_TEMPLATE_VARIABLE, plan->most_forks ? BULKHEAD_TEMPLATE_VERSION : NULL);
    set(&environment, "BULKHEAD_SIGNERS", plan->signers);
    set(&environment, "BULKHEAD_CHOSEN_FOLDER", NULL);
    for (const struct bulkhead_chosen_path *chosen = plan->chosen; chosen < plan->chosen + plan->chosen_count; chosen++) {
        char *name = bulkhead_format(*chosen->name ? "BULKHEAD_CHOSEN_PATH_%s" : "BULKHEAD_CHOSEN_FOLDER%s", chosen->name);
        set(&environment, name, chosen->rule.path);
        free(name);
    }
    char bytes[24];
    snprintf(bytes, sizeof bytes, "%" PRIu64, plan->limits.temporary_bytes);
    set(&environment, "BULKHEAD_TEMPORARY_BYTES", plan->limits.temporary_bytes ? bytes : NULL);
    uint64_t threads = plan->limits.threads, processes = plan->limits.processes;
    char lower[24];
    snprintf(lower, sizeof lower, "%" PRIu64, threads && (!processes || threads < processes) ? threads : processes);
    set(&environment, "BULKHEAD_THREADS", threads || processes ? lower : NULL);
    return environment.entries;
}

void bulkhead_environment_free(char **entries) {
    for (char **entry = entries; *entry; entry++) free(*entry);
    free(entries);
}
