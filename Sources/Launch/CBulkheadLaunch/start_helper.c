#define _GNU_SOURCE
#include "start_helper.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "environment.h"
#include "filter.h"
#include "surroundings.h"
#include "system_calls.h"
#include "temporary_folder.h"

#define format bulkhead_format

/// Records that a call has just failed, on `path` unless that is null. It returns false.
static bool fail(struct bulkhead_helper *helper, const char *call, const char *path, const char *advice) {
    helper->failure.error = errno;
    helper->failure.call = path ? format("%s %s", call, path) : strdup(call);
    helper->failure.advice = advice ? strdup(advice) : NULL;
    return false;
}

static char *advice_on(const struct bulkhead_failure *failure, const char *path, const char *notice) {
    const char *call = failure->call;
    int error = failure->error;
    if (failure->lacks_sandbox) {
        if (*notice && (strcmp(call, "landlock_create_ruleset") == 0 || error == EBUSY)) return strdup(notice);
        return format("The kernel, and any container, must allow this call (%s: %s). " BULKHEAD_UNIT_ADVICE, call, strerror(error));
    }
    bool is_mount = strcmp(call, "open_tree") == 0 || strcmp(call, "move_mount") == 0 || strcmp(call, "mount_setattr") == 0;
    if (is_mount && error != EMFILE && error != ENFILE && error != ENOMEM) {
        return strdup("If one of its paths can't be mounted, set BULKHEAD_SANDBOX=no-namespaces.");
    }
    if (strcmp(call, BULKHEAD_GATE_CALL) == 0) {
        const char *advice = error == EPERM ? BULKHEAD_UNIT_ADVICE : bulkhead_why_no_listener(error);
        return advice ? strdup(advice) : NULL;
    }
    if (strcmp(call, "execve") != 0) return NULL;
    const char *system = error == EACCES ? bulkhead_troubles_landlock(path) : NULL;
    if (system) {
        return format("'%s' is on %s, where Landlock can deny what it has been told to allow. Move it to a file system of "
                      "Linux's own.", path, system);
    }
    if (error != EACCES || geteuid() != 0) return format("Its path is '%s'.", path);
    return format("A confined helper has none of root's privileges, so the modes of '%s' and of its folders must let it be "
                  "run without them.", path);
}

void bulkhead_make_parents(const char *path) {
    char *copy = format("%s", path);
    for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(copy, 0700);
    }
    free(copy);
}

static bool make_folder(struct bulkhead_helper *helper, const char *path) {
    if (!path || access(path, F_OK) == 0) return true;
    bulkhead_make_parents(path);
    return mkdir(path, 0700) == 0 || errno == EEXIST || fail(helper, "mkdir", path, NULL);
}

/// `lock` gets the descriptor that marks the folder as in use.
static bool make_temporary_folder(struct bulkhead_helper *helper, const char *family, int *lock) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!family) return true;
    pthread_once(&once, bulkhead_remove_abandoned_folders);
    const char *parent = bulkhead_temporary_parent();
    helper->temporary_folder = bulkhead_temporary_folder_make(family, lock);
    return helper->temporary_folder ||
           fail(helper, "mkdtemp in", parent, "It needs a temporary folder. Set TMPDIR to one that can be written.");
}

static bool make_pipe(struct bulkhead_helper *helper, int *reading, int *writing) {
    int ends[2];
    if (bulkhead_pipe(ends) < 0) return fail(helper, "pipe2", NULL, NULL);
    *reading = bulkhead_off_standard(ends[0]);
    *writing = bulkhead_off_standard(ends[1]);
    fcntl(*reading, F_SETFL, O_NONBLOCK);
    return true;
}

static bool allow(struct bulkhead_helper *helper, struct bulkhead_rule rule) {
    return !rule.path || bulkhead_confinement_allow(helper->confinement, rule.path, rule.access, rule.follow, rule.file) == 0 ||
           fail(helper, "landlock_add_rule", rule.path, NULL);
}

/// Whether the file is what a user unit has in place of a credential that was not supplied.
static bool is_placeholder(const char *credential) {
    char start[sizeof BULKHEAD_NO_CREDENTIAL + 1] = {0};
    int file = open(credential, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return false;
    bool is_same = pread(file, start, sizeof start - 1, 0) == sizeof BULKHEAD_NO_CREDENTIAL - 1 &&
                   strcmp(start, BULKHEAD_NO_CREDENTIAL) == 0;
    close(file);
    explicit_bzero(start, sizeof start);
    return is_same;
}

static bool allow_files(const struct bulkhead_plan *plan, struct bulkhead_helper *helper) {
    for (size_t index = 0; index < plan->rule_count; index++) {
        if (!allow(helper, plan->rules[index])) return false;
    }
    const char *credentials = getenv("CREDENTIALS_DIRECTORY");
    for (bulkhead_strings name = plan->credentials; credentials && name && *name; name++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s", credentials, *name) >= PATH_MAX || is_placeholder(path)) continue;
        if (!allow(helper, (struct bulkhead_rule){path, bulkhead_access_read_files, true, -1})) return false;
    }
    for (size_t index = 0; index < plan->chosen_count; index++) {
        if (!allow(helper, plan->chosen[index].rule)) return false;
    }
    if (!allow(helper, (struct bulkhead_rule){plan->state_folder, bulkhead_access_write, true, -1}) ||
        !allow(helper, (struct bulkhead_rule){plan->runtime_folder, bulkhead_access_write, true, -1})) {
        return false;
    }
    for (bulkhead_strings folder = plan->private_folders; folder && *folder; folder++) {
        if (bulkhead_confinement_allow_private(helper->confinement, *folder) < 0) return fail(helper, "open", *folder, NULL);
    }
    return !helper->temporary_folder || bulkhead_confinement_allow_temporary(helper->confinement, helper->temporary_folder) == 0 ||
           fail(helper, "mkdir in", helper->temporary_folder, NULL);
}

/// Gives the request its confinement and its filter.
static bool confine(const struct bulkhead_plan *plan, struct bulkhead_choices choices, struct bulkhead_helper *helper,
                    struct bulkhead_spawn_request *request) {
    if (bulkhead_are_fatal(bulkhead_calls_seccomp)) {
        helper->failure = (struct bulkhead_failure){strdup("seccomp"), EPERM, .lacks_sandbox = true};
        helper->failure.advice = advice_on(&helper->failure, plan->executable, "");
        return false;
    }
    // A descriptor leads out of any view, so only Landlock can hold a helper that is passed one.
    for (size_t index = 0; index < plan->chosen_count; index++) choices.no_namespaces |= plan->chosen[index].is_passed;
    struct bulkhead_abilities abilities = {
        .programs = !plan->is_enhanced || plan->is_sanitized,
        .network = plan->has_network,
        .forks = plan->most_forks,
    };
    helper->confinement = bulkhead_confinement_create(choices, abilities);
    if (!helper->confinement) return fail(helper, "landlock_create_ruleset", NULL, NULL);
    if (!allow_files(plan, helper)) return false;
    struct bulkhead_filter filter = bulkhead_filter_for((struct bulkhead_filter_kind){
        .enhanced = !abilities.programs,
        .network = plan->has_network,
        .sanitized = plan->is_sanitized,
        .forks = abilities.forks,
        .allows_truncating = bulkhead_confinement_landlock(helper->confinement) >= bulkhead_landlock_truncating,
        .bans_writing = bulkhead_confinement_bans_writing(helper->confinement),
    });
    request->confinement = helper->confinement;
    request->filter = filter.program;
    request->filter_bytes = filter.bytes;
    const char *advice = "Install libseccomp2 (Debian, Ubuntu) or libseccomp (Fedora, Arch).";
    errno = filter.error;
    return filter.program || fail(helper, "libseccomp", NULL, filter.error == ELIBACC ? advice : NULL);
}

static bool spawn(const struct bulkhead_plan *plan, struct bulkhead_helper *helper, struct bulkhead_spawn_request request) {
    char *home = helper->temporary_folder ? format("%s" BULKHEAD_TEMPORARY_HOME, helper->temporary_folder) : NULL;
    char **environment = bulkhead_environment_make(plan, home);
    request.environment = (bulkhead_strings)environment;
    if (plan->is_confined) request.directory = home ? home : "/";
    struct bulkhead_spawn_result process = bulkhead_spawn(&request);
    bulkhead_environment_free(environment);
    free(home);
    const char *notice = helper->confinement ? bulkhead_confinement_notice(helper->confinement) : "";
    if (process.failed_call) {
        helper->failure = (struct bulkhead_failure){strdup(process.failed_call), process.error, .lacks_sandbox = process.lacks_sandbox};
        helper->failure.advice = advice_on(&helper->failure, plan->executable, notice);
        return false;
    }
    helper->process = process;
    helper->notice = *notice ? strdup(notice) : NULL;
    return true;
}

static bool make_template(const struct bulkhead_plan *plan, struct bulkhead_helper *helper, struct bulkhead_spawn_request *request) {
    const char *obstacle = !plan->is_confined || plan->is_sanitized ? "a sanitizer's sandbox can't keep forks apart"
                                                                    : bulkhead_why_no_forks(helper->confinement);
    if (obstacle) {
        helper->failure = (struct bulkhead_failure){.lacks_forks = true, .advice = strdup(obstacle)};
        return false;
    }
    request->as_template = helper->as_template = bulkhead_template_make(request, helper->temporary_folder);
    return helper->as_template || fail(helper, "set up its template", NULL, NULL);
}

static const struct bulkhead_helper no_helper = {.process.lifeline = -1, .printed = -1, .errors = -1};

bool bulkhead_start_helper(const struct bulkhead_plan *plan, struct bulkhead_helper *helper) {
    *helper = no_helper;
    struct bulkhead_choices choices = bulkhead_read_choices();
    if (choices.complaint) {
        helper->failure.advice = strdup(choices.complaint);
        return false;
    }
    struct bulkhead_spawn_request request = {
        .path = plan->executable,
        .arguments = (const char *[]){plan->executable, NULL},
        .descriptors = {plan->input, -1, -1, plan->socket, plan->broker, plan->client_description},
        .held = -1,
        .is_helper = true,
        .has_cgroup = plan->has_cgroup,
        .own_network = plan->most_forks ? 0 : plan->own_network,
        .most_forks = plan->most_forks,
        .limits = plan->limits,
        .admission = plan->admission,
    };
    for (size_t index = 0; index < bulkhead_most_chosen; index++) {
        bool is_passed = index < plan->chosen_count && plan->chosen[index].is_passed;
        request.descriptors[bulkhead_first_chosen + index] = is_passed ? plan->chosen[index].rule.file : -1;
    }
    int *channel = &request.descriptors[3], *forks_plan = &request.descriptors[4];
    if (plan->most_forks) *channel = *forks_plan = -1;
    int *printed = &request.descriptors[STDOUT_FILENO], *errors = &request.descriptors[STDERR_FILENO];
    bool has_started = make_temporary_folder(helper, plan->temporary_family, &request.held) &&
                       make_folder(helper, plan->state_folder) && make_folder(helper, plan->runtime_folder) &&
                       make_pipe(helper, &helper->printed, printed) && make_pipe(helper, &helper->errors, errors) &&
                       (!plan->is_confined || confine(plan, choices, helper, &request)) &&
                       (!plan->most_forks || make_template(plan, helper, &request)) && spawn(plan, helper, request);
    if (plan->most_forks) bulkhead_close(channel);
    if (plan->most_forks) bulkhead_close(forks_plan);
    bulkhead_close(printed);
    bulkhead_close(errors);
    bulkhead_close(&request.held);
    if (!has_started) bulkhead_close(&helper->printed);
    if (!has_started) bulkhead_close(&helper->errors);
    if (helper->confinement && !(has_started && bulkhead_confinement_holds_files(helper->confinement))) {
        bulkhead_confinement_free(helper->confinement);
        helper->confinement = NULL;
    }
    return has_started;
}

bool bulkhead_fork_helper(struct bulkhead_template *source, int socket, int broker, struct bulkhead_helper *helper) {
    *helper = no_helper;
    struct bulkhead_fork_inputs inputs = {-1, -1, socket, broker};
    if (make_pipe(helper, &helper->printed, &inputs.printed) && make_pipe(helper, &helper->errors, &inputs.errors)) {
        helper->process = bulkhead_fork(source, inputs, &helper->temporary_folder);
        errno = helper->process.error;
        if (helper->process.failed_call) fail(helper, helper->process.failed_call, NULL, NULL);
    }
    bulkhead_close(&inputs.printed);
    bulkhead_close(&inputs.errors);
    if (helper->process.fork) return true;
    bulkhead_close(&helper->printed);
    bulkhead_close(&helper->errors);
    return false;
}

void bulkhead_release_helper(struct bulkhead_helper helper) {
    bulkhead_template_free(helper.as_template);
    bulkhead_confinement_free(helper.confinement);
    if (helper.temporary_folder) bulkhead_remove_tree(helper.temporary_folder);
    free(helper.temporary_folder);
    free(helper.notice);
    free(helper.failure.call);
    free(helper.failure.advice);
}
