#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "filter.h"
#include "supervisor.h"
#include "surroundings.h"
#include "system_calls.h"
#include "temporary_folder.h"

void refuse(struct report *report, const char *kind, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "<3>bulkhead-supervisor: %s\n", text);
    report->count = (size_t)snprintf(report->bytes, sizeof report->bytes, "refused %s\n%s", kind, text);
}

static bool add_rules(struct bulkhead_confinement *confinement, const struct path_rule *rules, size_t count,
                      struct report *report) {
    for (const struct path_rule *rule = rules; rule < rules + count; rule++) {
        if (bulkhead_confinement_allow(confinement, rule->path, rule->access, rule->follow, rule->file) == 0) continue;
        refuse(report, "launch", "landlock_add_rule %s: %s.", rule->path, strerror(errno));
        return false;
    }
    return true;
}

/// Sets the request's confinement and filter, which the caller releases whatever the result.
static bool confine(struct bulkhead_spawn_request *request, const struct options *options, const struct grants *grants,
                    const char *temporary_folder, struct report *report) {
    struct bulkhead_choices choices = bulkhead_read_choices();
    if (choices.complaint) return refuse(report, "launch", "%s", choices.complaint), false;
    // A folder's descriptor leads out of any view, so only Landlock can hold a helper that has one.
    choices.no_namespaces |= grants->folder >= 0;
    const struct bulkhead_abilities abilities = {.programs = strcmp(options->sandbox, "standard") == 0, .network = options->network};
    struct bulkhead_confinement *confinement = bulkhead_confinement_create(choices, abilities);
    if (!confinement) return refuse(report, "launch", "landlock_create_ruleset: %s.", strerror(errno)), false;
    request->confinement = confinement;
    if (!add_rules(confinement, options->rules, options->rule_count, report) ||
        !add_rules(confinement, grants->rules, grants->rule_count, report)) {
        return false;
    }
    for (const char **folder = options->private_folders; *folder; folder++) {
        if (bulkhead_confinement_allow_private(confinement, *folder) < 0) return refuse(report, "launch", "open %s: %s.", *folder, strerror(errno)), false;
    }
    if (temporary_folder && bulkhead_confinement_allow_temporary(confinement, temporary_folder) < 0) {
        return refuse(report, "launch", "mkdir in %s: %s.", temporary_folder, strerror(errno)), false;
    }
    struct bulkhead_filter filter = bulkhead_filter_compile((struct bulkhead_filter_kind){
        .enhanced = !abilities.programs,
        .network = options->network,
        .allows_truncating = bulkhead_confinement_landlock(confinement) >= bulkhead_landlock_truncating,
        .bans_writing = bulkhead_confinement_bans_writing(confinement),
    });
    if (!filter.program) refuse(report, "sandbox", "libseccomp: %s.", strerror(filter.error));
    request->filter = filter.program;
    request->filter_bytes = filter.bytes;
    if (!request->directory) request->directory = "/";
    return filter.program != NULL;
}

/// `home` gets the path of the helper's temporary folder, and stays empty if it has none.
static bool make_home(struct helper *helper, const struct options *options, char home[PATH_MAX], struct report *report) {
    if (!options->wants_temporary_folder) return true;
    bulkhead_remove_abandoned_folders();
    helper->temporary_folder = bulkhead_temporary_folder_make("", &helper->temporary_lock);
    if (!helper->temporary_folder) {
        return refuse(report, "launch", "mkdtemp in %s: %s.", bulkhead_temporary_parent(), strerror(errno)), false;
    }
    snprintf(home, PATH_MAX, "%s" BULKHEAD_TEMPORARY_HOME, helper->temporary_folder);
    return true;
}

static void release(struct helper *helper) {
    if (helper->temporary_folder) bulkhead_remove_tree(helper->temporary_folder);
    free(helper->temporary_folder);
    helper->temporary_folder = NULL;
    int *const all[] = {&helper->lifeline, &helper->printed.pipe, &helper->errors.pipe, &helper->temporary_lock};
    for (size_t index = 0; index < sizeof all / sizeof *all; index++) {
        if (*all[index] >= 0) close(*all[index]);
        *all[index] = -1;
    }
    bulkhead_confinement_free(helper->confinement);
    helper->confinement = NULL;
}

static void take_stamp(struct helper *helper, const char *path) {
    struct stat file = {0};
    stat(path, &file);
    snprintf(helper->stamp, sizeof helper->stamp, "%ju.%jd.%jd", (uintmax_t)file.st_ino, (intmax_t)file.st_size,
             (intmax_t)file.st_ctim.tv_sec * 1000000000 + file.st_ctim.tv_nsec);
}

bool helper_is_verified(const struct helper *helper, const struct request *request, struct report *report) {
    if (strcmp(request->stamp, "-") == 0 || strcmp(request->stamp, helper->stamp) == 0) return true;
    refuse(report, "invalid", "It runs another file than the one that the host verified. Restart it, or install it again.");
    return false;
}

static void spawn(struct helper *helper, const struct bulkhead_spawn_request *launch, const struct request *request,
                  struct report *report) {
    // After the ruleset, which is tied to the file that was there then.
    take_stamp(helper, launch->path);
    if (!helper_is_verified(helper, request, report)) return;
    struct bulkhead_spawn_result result = bulkhead_spawn(launch);
    helper->lifeline = result.lifeline;
    helper->keeper = result.keeper;
    helper->layers |= result.layers;
    const char *notice = launch->confinement ? bulkhead_confinement_notice(launch->confinement) : "";
    if (result.lacks_sandbox && *notice) return refuse(report, "sandbox", "%s", notice);
    if (result.failed_call) {
        bool has_listener = result.error == EBUSY && strcmp(result.failed_call, BULKHEAD_GATE_CALL) == 0;
        return refuse(report, result.lacks_sandbox ? "sandbox" : "launch", "%s: %s. Its path is '%s'.%s", result.failed_call,
                      strerror(result.error), launch->path, has_listener ? " " BULKHEAD_LISTENER_ADVICE : "");
    }
    if (*notice) fprintf(stderr, "<4>bulkhead-supervisor: %s is only partly confined. %s\n", helper->name, notice);
    // The kernel lets nobody write to a file while it runs, so what holds now held when it was executed.
    take_stamp(helper, launch->path);
    if (helper_is_verified(helper, request, report)) return;
    helper_kill(helper);
    bulkhead_reap(helper->keeper, &helper->usage, &(bool){0}, &(int){0});
    release(helper);
}

bool helper_start(struct helper *helper, const struct options *options, const struct request *request,
                  struct report *report) {
    int printed[2] = {-1, -1}, errors[2] = {-1, -1};
    helper->tail_count = 0;
    helper->name = options->name;
    helper->layers = bulkhead_has_memory_cgroup(getpid(), ".service") ? bulkhead_layer_cgroup : 0;
    bool is_ready = bulkhead_pipe(printed) == 0 && bulkhead_pipe(errors) == 0;
    if (!is_ready) refuse(report, "launch", "pipe2: %s.", strerror(errno));
    helper->printed.pipe = printed[0];
    helper->errors.pipe = errors[0];
    char folder[PATH_MAX] = "";
    is_ready = is_ready && make_home(helper, options, folder, report);
    const char *home = *folder ? folder : NULL;
    struct grants grants;
    is_ready = grants_make(&grants, options, request, home, report) && is_ready;

    struct bulkhead_spawn_request launch = {
        .path = options->executable,
        .arguments = (char *[]){(char *)options->executable, NULL},
        .environment = grants.environment,
        .directory = home,
        .own_network = options->own_network,
        .descriptors = {STDIN_FILENO, printed[1], errors[1], request->socket, request->broker, request->client_description,
                        grants.folder},
        .held = -1,
        .is_helper = true,
        // A host may have asked for less than the unit has.
        .has_cgroup = helper->layers && request->limits.memory_bytes == options->limits.memory_bytes,
        .limits = request->limits,
        .admission = -1,
    };
    bool is_confined = strcmp(options->sandbox, "unconfined") != 0;
    if (is_ready && (!is_confined || confine(&launch, options, &grants, helper->temporary_folder, report))) {
        spawn(helper, &launch, request, report);
    }
    grants_release(&grants);
    free((void *)launch.filter);
    bool is_needed = launch.confinement && bulkhead_confinement_holds_files(launch.confinement);
    if (is_needed) helper->confinement = launch.confinement; else bulkhead_confinement_free(launch.confinement);
    if (printed[1] >= 0) close(printed[1]);
    if (errors[1] >= 0) close(errors[1]);
    if (helper->lifeline < 0) {
        release(helper);
        return false;
    }
    fcntl(helper->printed.pipe, F_SETFL, O_NONBLOCK);
    fcntl(helper->errors.pipe, F_SETFL, O_NONBLOCK);
    return true;
}

static void keep_in_tail(struct helper *helper, const char *bytes, size_t count) {
    size_t added = count < TAIL_BYTES ? count : TAIL_BYTES, room = TAIL_BYTES - added;
    size_t kept = helper->tail_count < room ? helper->tail_count : room;
    memmove(helper->tail, helper->tail + helper->tail_count - kept, kept);
    memcpy(helper->tail + kept, bytes + count - added, added);
    helper->tail_count = kept + added;
}

/// So few that, even as empty lines, they fit in a journal's socket that `poll` has called writable.
enum { RELAY_BYTES = 1024 };

/// Returns how many bytes it has read into `bytes` and logged.
static size_t relay(struct output *output, const char *name, char bytes[RELAY_BYTES]) {
    ssize_t length = output->pipe < 0 ? -1 : read(output->pipe, bytes, RELAY_BYTES);
    if (length < 0) return 0;
    output_log(output, name, bytes, (size_t)length);
    if (length == 0) {
        close(output->pipe);
        output->pipe = -1;
    }
    return (size_t)length;
}

void helper_relay_printed(struct helper *helper) {
    char bytes[RELAY_BYTES];
    relay(&helper->printed, helper->name, bytes);
}

void helper_relay_errors(struct helper *helper) {
    char bytes[RELAY_BYTES];
    keep_in_tail(helper, bytes, relay(&helper->errors, helper->name, bytes));
}

void helper_kill(struct helper *helper) {
    helper->was_killed = helper->lifeline >= 0;
    if (helper->was_killed) bulkhead_end(helper->lifeline);
}

/// What the pipe holds now is all. Its end is not waited for, since a program of the helper's may hold it open.
static void take_rest(struct output *output) {
    long unread = bulkhead_unread_bytes(output->pipe);
    output->rest = unread > 0 ? malloc((size_t)unread) : NULL;
    ssize_t count = output->rest ? read(output->pipe, output->rest, (size_t)unread) : 0;
    output->rest_count = count < 0 ? 0 : (size_t)count;
}

void helper_reap(struct helper *helper, struct report *report) {
    bulkhead_reap(helper->keeper, &helper->usage, &helper->was_signalled, &helper->status);
    helper->keeper = NULL;
    take_rest(&helper->printed);
    take_rest(&helper->errors);
    if (helper->errors.rest) keep_in_tail(helper, helper->errors.rest, helper->errors.rest_count);
    const char *how = helper->was_signalled ? "signal" : "exit";
    report->count = (size_t)snprintf(report->bytes, sizeof report->bytes, "used %" PRId64 " %" PRId64 "\n%s %d%s%s\n",
                                     helper->usage.processor_microseconds, helper->usage.peak_bytes, how, helper->status,
                                     *helper->usage.cause ? " " : "", helper->usage.cause);
    memcpy(report->bytes + report->count, helper->tail, helper->tail_count);
    report->count += helper->tail_count;
}

static void log_rest(struct output *output, const char *name) {
    if (output->rest_count > 0) output_log(output, name, output->rest, output->rest_count);
    output_log(output, name, "", 0);
    free(output->rest);
}

void helper_clear_up(struct helper *helper) {
    log_rest(&helper->printed, helper->name);
    log_rest(&helper->errors, helper->name);
    // That is how each helper ends whose host has gone, and any other reason for it has been logged.
    bool is_own_doing = helper->was_killed && helper->was_signalled && helper->status == SIGKILL && !*helper->usage.cause;
    helper->was_killed = false;
    if (helper->status != 0 && !is_own_doing) log_crash(helper);
    release(helper);
}
