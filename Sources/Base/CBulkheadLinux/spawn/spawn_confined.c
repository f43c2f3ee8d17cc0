// The launcher's side of a launch: it chooses the layers, starts the process, and clears up after a failure.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../fork/forking.h"
#include "../gate/cause.h"
#include "extra_filters.h"
#include "launch.h"
#include "passing.h"
#include "surroundings.h"
#include "system_calls.h"

static const struct bulkhead_spawn_result no_process = {.lifeline = -1};

#define fail bulkhead_launch_fail

static void clear_up(struct launch *launch) {
    struct bulkhead_spawn_result *result = &launch->result;
    if (result->keeper) {
        bulkhead_end(result->lifeline);
        bulkhead_reap(result, &(struct bulkhead_usage){0}, &(bool){0}, &(int){0});
    }
    bulkhead_close(&result->lifeline);
    result->keeper = NULL;
}

static void start_with_best_layers(struct launch *launch) {
    struct bulkhead_confinement *confinement = launch->request->confinement;
    struct bulkhead_spawn_result refusal = no_process;
    if (confinement && !confinement->choices.no_namespaces) {
        if (bulkhead_start_apart(launch)) {
            if (!launch->result.failed_call) bulkhead_confinement_note_gaps(confinement);
            return;
        }
        clear_up(launch);
        refusal = launch->result;
        launch->result = no_process;
    }
    if (confinement && confinement->ruleset < 0) {
        bulkhead_confinement_note_lack(confinement, refusal.failed_call, refusal.error);
        launch->result.lacks_sandbox = !confinement->choices.allow_seccomp_only;
        if (launch->result.lacks_sandbox) return fail(launch, "landlock_create_ruleset", confinement->landlock_error);
    } else if (confinement && !confinement->can_ask) {
        launch->result.lacks_sandbox = !bulkhead_confinement_settle_proc(confinement);
        if (launch->result.lacks_sandbox) return fail(launch, BULKHEAD_GATE_CALL, EBUSY);
        launch->has_whole_proc = true;
    }
    if (confinement && bulkhead_confinement_allow_proc(confinement, launch->has_whole_proc) < 0) return fail(launch, "landlock_add_rule /proc", errno);
    bulkhead_start_kept(launch, NULL, NULL);
}

static void open_gate(struct launch *launch) {
    const struct bulkhead_spawn_request *request = launch->request;
    struct gate gate = {
        .listener = -1,
        .channel = -1,
        .limits = request->limits,
        .keeper = launch->keeper_id,
        .helper = launch->result.pid,
        .inner_id = launch->result.pid,
        .network = launch->network,
        .has_machines_network = launch->request->confinement && launch->request->confinement->abilities.network,
        .has_namespaces = launch->result.layers & bulkhead_layer_namespaces,
        .has_cgroup = !request->as_template && (request->has_cgroup || launch->result.layers & bulkhead_layer_cgroup),
        .may_have_programs = !request->confinement || request->confinement->abilities.programs || request->as_template,
        .hears_of_programs = request->confinement && launch->has_listener,
        .guards_writing = bulkhead_has_guarded_path(launch),
    };
    struct cause *cause = bulkhead_cause_make();
    if (!cause) return fail(launch, "malloc", ENOMEM);
    // A helper may be killed at once for the limit of its own group. Elsewhere the count can wait for the gate's first look.
    if (gate.has_cgroup) bulkhead_cause_start_counting(cause, gate.helper, request->limits.memory_bytes);
    bulkhead_keeper_set_cause(launch->result.keeper, cause);
    if (launch->has_listener) bulkhead_receive_descriptor(launch->courier[0], &(char){0}, 1, &gate.listener);
    if (launch->has_listener && gate.listener < 0) return fail(launch, "recvmsg", EMFILE);
    gate.cause = bulkhead_cause_share(cause);
    if (request->confinement) {
        gate.holdings = request->confinement->holdings;
        request->confinement->holdings = (struct holdings){0};
    }
    if (request->as_template && !bulkhead_template_share_gate(request->as_template, &gate, launch->result.layers)) fail(launch, "malloc", ENOMEM);
    int error = bulkhead_gate_open(gate, launch->result.lifeline);
    if (error) fail(launch, error == EMFILE ? "fcntl(F_DUPFD)" : "pthread_create", error);
}

static void start(struct launch *launch, void (*method)(struct launch *)) {
    const struct bulkhead_spawn_request *request = launch->request;
    while (getrandom(launch->key, sizeof launch->key, 0) < 0) {
        if (errno != EINTR) return fail(launch, "getrandom", errno);
    }
    // The child's stack, and above it a copy of the filter for it to fill in.
    size_t filter_bytes = request->filter_bytes;
    const void *filter = request->filter || !request->limits.threads ? request->filter : bulkhead_thread_filter(&filter_bytes);
    char *memory = malloc(LAUNCH_STACK_BYTES + filter_bytes);
    if (!memory) return fail(launch, "malloc", ENOMEM);
    launch->stack = memory + LAUNCH_STACK_BYTES;
    launch->filter = (struct sock_filter *)launch->stack;
    launch->filter_steps = filter_bytes / sizeof(struct sock_filter);
    if (filter) memcpy(launch->filter, filter, filter_bytes);

    launch->outer_proc = request->is_helpers_program ? -1 : bulkhead_off_standard(open("/proc", O_PATH | O_CLOEXEC));
    if (launch->outer_proc < 0 && !request->is_helpers_program && errno != ENOENT) return free(memory), fail(launch, "open /proc", errno);

    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    method(launch);
    if (launch->outer_proc >= 0) close(launch->outer_proc);
    // The gate's thread inherits this mask, and so takes none of the launcher's signals.
    if (!launch->result.failed_call && request->is_helper) open_gate(launch);
    if (launch->result.failed_call) clear_up(launch);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    free(memory);
}

struct bulkhead_spawn_result bulkhead_spawn(const struct bulkhead_spawn_request *request) {
    struct launch launch = {.request = request, .courier = {-1, -1}, .network = request->own_network, .result = no_process};
    launch.is_seccomp_fatal = !request->is_helpers_program && bulkhead_are_fatal(bulkhead_calls_seccomp);
    if (request->limits.threads && launch.is_seccomp_fatal) {
        fail(&launch, BULKHEAD_GATE_CALL, EPERM);
        return launch.result;
    }
    if ((request->confinement || request->limits.threads) && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, launch.courier) < 0) {
        fail(&launch, "socketpair", errno);
        return launch.result;
    }
    for (int end = 0; end < 2; end++) launch.courier[end] = bulkhead_off_standard(launch.courier[end]);
    launch.is_capset_fatal = request->confinement && bulkhead_are_fatal(bulkhead_calls_capset);
    launch.can_borrow = request->confinement && bulkhead_can_borrow();
    start(&launch, start_with_best_layers);
    for (int end = 0; end < 2; end++) bulkhead_close(&launch.courier[end]);
    return launch.result;
}

static void start_apart(struct launch *launch) { bulkhead_start_apart(launch); }

// It is a launch of no program, which gets as far as the exec.
const char *bulkhead_try_namespaces(void) {
    struct bulkhead_spawn_request request = {.path = "", .descriptors = {-1, -1, -1, -1, -1, -1, -1}, .held = -1, .admission = -1};
    struct launch launch = {.request = &request, .courier = {-1, -1}, .result = no_process};
    request.confinement = bulkhead_confinement_create((struct bulkhead_choices){0}, (struct bulkhead_abilities){0});
    if (request.confinement) start(&launch, start_apart); else fail(&launch, "landlock_create_ruleset", errno);
    bulkhead_confinement_free(request.confinement);
    errno = launch.result.error;
    return launch.result.layers & bulkhead_layer_namespaces ? NULL : launch.result.failed_call;
}
