#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "crash_report.h"
#include "supervisor.h"
#include "system_calls.h"

enum { MOST_VARIABLE_BYTES = 1 << 20, FOLDER_DESCRIPTOR = 6 };

static void *checked(void *memory) {
    if (!memory) abort();
    return memory;
}

__attribute__((format(printf, 1, 2))) static char *text(const char *format, ...) {
    char *result;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&result, format, arguments) < 0) abort();
    va_end(arguments);
    return result;
}

/// Takes over `entry`, which replaces any of the same name.
static void set(struct grants *grants, char *entry) {
    size_t index = 0, length = strcspn(entry, "=") + 1;
    while (index < grants->variable_count && strncmp(grants->environment[index], entry, length) != 0) index++;
    if (index < grants->variable_count) {
        free(grants->environment[index]);
    } else {
        grants->environment = checked(realloc(grants->environment, (index + 2) * sizeof(char *)));
        grants->environment[++grants->variable_count] = NULL;
    }
    grants->environment[index] = entry;
}

/// Takes over `path`.
static void allow(struct grants *grants, char *path, enum bulkhead_access access) {
    grants->rules = checked(realloc(grants->rules, (grants->rule_count + 1) * sizeof *grants->rules));
    grants->rules[grants->rule_count++] = (struct path_rule){path, access, true, -1};
}

static bool is_granted(const char *entry, const struct options *options) {
    for (const char **name = options->variables; *name; name++) {
        if (strncmp(entry, *name, strlen(*name)) == 0 && entry[strlen(*name)] == '=') return true;
    }
    return false;
}

/// The unit's own variables for the helper start with BULKHEAD_.
static bool is_passed_on(const char *entry) {
    return bulkhead_passes_variable(entry) || strncmp(entry, "BULKHEAD_", strlen("BULKHEAD_")) == 0 ||
           strncmp(entry, "SWIFT_BACKTRACE=", strlen("SWIFT_BACKTRACE=")) == 0;
}

/// The host's values come after the unit's, and only for the names that the unit lists.
static void grant_variables(struct grants *grants, const struct options *options, int from_host) {
    bool is_confined = strcmp(options->sandbox, "unconfined") != 0;
    for (char **entry = environ; *entry; entry++) {
        if (!is_confined || is_passed_on(*entry) || is_granted(*entry, options)) set(grants, text("%s", *entry));
    }
    if (from_host < 0 || !bulkhead_is_sealed(from_host)) return;
    char *entries = checked(malloc(MOST_VARIABLE_BYTES + 1));
    ssize_t count = pread(from_host, entries, MOST_VARIABLE_BYTES, 0);
    entries[count < 0 ? 0 : count] = 0;
    for (char *entry = entries; entry < entries + count; entry += strlen(entry) + 1) {
        if (is_granted(entry, options)) set(grants, text("%s", entry));
    }
    free(entries);
}

/// Foundation takes the zone's name from the text of the link /etc/localtime, which a bind mount can't show.
static void name_time_zone(struct grants *grants, const char *link) {
    char target[PATH_MAX] = {0};
    const char *name = readlink(link, target, sizeof target - 1) > 0 ? strstr(target, "zoneinfo/") : NULL;
    if (name) set(grants, text("TZ=%s", name + strlen("zoneinfo/")));
}

static void grant_signers(struct grants *grants, int from_host) {
    char signers[4096] = {0};
    if (!bulkhead_is_sealed(from_host) || pread(from_host, signers, sizeof signers - 1, 0) <= 0) return;
    set(grants, text("BULKHEAD_SIGNERS=%s", signers));
}

static void make_parents(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(path, 0700);
    }
}

// A supervisor can't mount anything, so a folder that nobody may open takes the path.
void bar_missing_paths(const struct options *options) {
    for (const struct path_rule *rule = options->rules; rule < options->rules + options->rule_count; rule++) {
        for (const char **folder = options->private_folders; *folder && rule->access == bulkhead_access_write; folder++) {
            size_t length = strlen(*folder);
            // The part after a "/./" is the helper's choice, within a folder that may well be there.
            char *path = checked(strndup(rule->path, strstr(rule->path, "/./") ? (size_t)(strstr(rule->path, "/./") - rule->path) : PATH_MAX));
            if (strncmp(path, *folder, length) == 0 && path[length] == '/' && access(path, F_OK) < 0) make_parents(path), mkdir(path, 0);
            free(path);
        }
    }
}

/// Takes over `path`, which a system unit's manager has made already.
static bool grant_folder(struct grants *grants, const char *variable, char *path, struct report *report) {
    make_parents(path);
    bool exists = access(path, F_OK) == 0 || mkdir(path, 0700) == 0 || errno == EEXIST;
    if (!exists) refuse(report, "launch", "mkdir %s: %s.", path, strerror(errno));
    set(grants, text("%s=%s", variable, path));
    allow(grants, path, bulkhead_access_write);
    return exists;
}

/// A user's manager would put it under ~/.config before systemd 254, so only a system unit leaves it to the manager.
static char *state_folder(const char *name) {
    const char *made = getenv("STATE_DIRECTORY"), *base = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    return made                   ? text("%s", made)
           : base && *base == '/' ? text("%s/%s", base, name)
                                  : text("%s/.local/state/%s", home ? home : "", name);
}

/// A system unit has mounts of its own, in which the folder's name may lead elsewhere or nowhere.
static void grant_chosen_folder(struct grants *grants, const struct request *request) {
    char *link = text("/proc/self/fd/%d", request->folder), name[PATH_MAX] = {0};
    struct stat held, named;
    bool is_reachable = !getenv("BULKHEAD_OWN_MOUNTS") && readlink(link, name, sizeof name - 1) > 0 &&
                        fstat(request->folder, &held) == 0 && stat(name, &named) == 0 && held.st_dev == named.st_dev &&
                        held.st_ino == named.st_ino;
    if (!is_reachable) {
        grants->folder = request->folder;
        snprintf(name, sizeof name, "/proc/self/fd/%d", FOLDER_DESCRIPTOR);
    }
    set(grants, text("BULKHEAD_CHOSEN_FOLDER=%s", name));
    allow(grants, text("%s", name), request->folder_is_writable ? bulkhead_access_write : bulkhead_access_read);
    grants->rules[grants->rule_count - 1].file = request->folder;
    free(link);
}

static bool is_supplied(const char *credential) {
    char start[sizeof BULKHEAD_NO_CREDENTIAL + 1] = {0};
    int file = open(credential, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    bool is_placeholder = read(file, start, sizeof start - 1) == sizeof BULKHEAD_NO_CREDENTIAL - 1 &&
                          strcmp(start, BULKHEAD_NO_CREDENTIAL) == 0;
    close(file);
    explicit_bzero(start, sizeof start);
    return !is_placeholder;
}

bool grants_make(struct grants *grants, const struct options *options, const struct request *request, const char *home,
                 struct report *report) {
    *grants = (struct grants){.environment = checked(calloc(1, sizeof(char *))), .folder = -1};
    if (options->zone_link) name_time_zone(grants, options->zone_link);
    grant_variables(grants, options, request->variables);
    grant_signers(grants, request->signers);
    for (const char **setting = options->settings; *setting; setting++) set(grants, text("%s", *setting));
    if (strcmp(options->sandbox, "standard") == 0) set(grants, text("PATH=" BULKHEAD_HELPER_PATH));
    set(grants, text(BULKHEAD_CRASH_VARIABLE "=1"));
    if (home) {
        set(grants, text("TMPDIR=%s", home));
        set(grants, text("HOME=%s", home));
    }
    if (options->library_path) set(grants, text("LD_LIBRARY_PATH=%s", options->library_path));
    if (request->broker >= 0) set(grants, text("BULKHEAD_BROKER=1"));
    if (request->client_description >= 0) set(grants, text("BULKHEAD_BRIEF=1"));
    if (request->folder >= 0) grant_chosen_folder(grants, request);
    const char *credentials = getenv("CREDENTIALS_DIRECTORY");
    for (const char **name = options->credentials; credentials && *name; name++) {
        set(grants, text("CREDENTIALS_DIRECTORY=%s", credentials));
        char *path = text("%s/%s", credentials, *name);
        if (is_supplied(path)) allow(grants, path, bulkhead_access_read_files); else free(path);
    }
    const char *state = options->state_folder, *runtime = options->runtime_folder;
    return (!state || grant_folder(grants, "STATE_DIRECTORY", state_folder(state), report)) &&
           (!runtime || grant_folder(grants, "BULKHEAD_RUNTIME_FOLDER", text("%s", runtime), report));
}

void grants_release(struct grants *grants) {
    for (size_t index = 0; index < grants->variable_count; index++) free(grants->environment[index]);
    for (size_t index = 0; index < grants->rule_count; index++) free((char *)grants->rules[index].path);
    free(grants->environment);
    free(grants->rules);
}
