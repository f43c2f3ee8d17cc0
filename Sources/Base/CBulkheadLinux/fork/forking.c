// The launcher's side of a fork: it asks the template for one, tells the gate, and later learns how it ended.
#define _GNU_SOURCE
#include "forking.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../confine/layers.h"
#include "../gate/cause.h"
#include "messages.h"
#include "passing.h"
#include "system_calls.h"

enum { PATIENCE_MILLISECONDS = 10000 };

struct bulkhead_template {
    int channel;
    _Atomic uint64_t last_number;
    struct fork_plan plan;
    struct fork_arrivals *arrivals;
    unsigned layers;
    /// What each fork's gate starts as.
    struct gate model;
};

const char *bulkhead_why_no_forks(const struct bulkhead_confinement *confinement) {
    if (confinement->ruleset < 0) return "the kernel has no Landlock to keep forks apart";
    return confinement->can_ask ? NULL : "another seccomp listener or kernel.yama.ptrace_scope leaves forks with no gate";
}

static int write_plan(const struct fork_plan *plan, const struct bulkhead_confinement *confinement) {
    int file = bulkhead_off_standard(memfd_create("bulkhead-forks", MFD_CLOEXEC));
    if (file < 0) return -1;
    if (write(file, plan, sizeof *plan) == sizeof *plan &&
        write(file, confinement->noted_rules, confinement->noted_bytes) == (ssize_t)confinement->noted_bytes) {
        return file;
    }
    return close(file), errno = ENOSPC, -1;
}

struct bulkhead_template *bulkhead_template_make(struct bulkhead_spawn_request *request, const char *folder) {
    struct bulkhead_template *template = calloc(1, sizeof *template);
    if (!template) return NULL;
    struct bulkhead_confinement *confinement = request->confinement;
    struct fork_plan *plan = &template->plan;
    plan->processor_seconds = request->limits.processor_seconds;
    plan->open_files = request->limits.open_files;
    plan->landlock_version = confinement->landlock_version;
    plan->has_programs = confinement->abilities.programs;
    plan->has_network = confinement->abilities.network;
    if (folder) snprintf(plan->folders, sizeof plan->folders, "%s/forks", folder);
    int ends[2] = {-1, -1};
    bool is_made = (template->arrivals = bulkhead_arrivals_make()) &&
                   (!folder || (mkdir(plan->folders, 0700) == 0 && bulkhead_confinement_allow_forks(confinement, plan->folders) == 0)) &&
                   socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
                   (request->descriptors[TEMPLATE_PLAN] = write_plan(plan, confinement)) >= 0;
    int error = errno;
    template->channel = bulkhead_off_standard(ends[0]);
    request->descriptors[TEMPLATE_CHANNEL] = bulkhead_off_standard(ends[1]);
    if (is_made) return template;
    bulkhead_template_free(template);
    return errno = error, NULL;
}

void bulkhead_template_free(struct bulkhead_template *template) {
    if (!template) return;
    bulkhead_close(&template->channel);
    bulkhead_arrivals_release(template->arrivals);
    bulkhead_holdings_free(&template->model.holdings);
    free(template);
}

int bulkhead_template_channel(const struct bulkhead_template *template) { return template->channel; }

bool bulkhead_template_share_gate(struct bulkhead_template *template, struct gate *gate, unsigned layers) {
    // The control group is not any one fork's.
    template->layers = layers & ~(unsigned)bulkhead_layer_cgroup;
    template->model = (struct gate){
        .listener = -1,
        .channel = -1,
        .memory = -1,
        .threads = 1,
        .watch.lifeline = -1,
        .limits = gate->limits,
        .has_machines_network = gate->has_machines_network,
        .has_namespaces = gate->has_namespaces,
        .may_have_programs = template->plan.has_programs,
        .hears_of_programs = gate->hears_of_programs,
    };
    gate->channel = template->channel;
    gate->arrivals = template->arrivals;
    atomic_fetch_add(&template->arrivals->owners, 1);
    return bulkhead_holdings_copy_granted(&template->model.holdings, &gate->holdings) == 0;
}

/// Records that a call has just failed. It returns false.
static bool fail(struct bulkhead_spawn_result *result, const char *call) {
    result->failed_call = call;
    result->error = errno;
    return false;
}

/// Another fork could look at a folder's entries if it guessed the name.
static bool make_folder(const struct bulkhead_template *template, struct fork_request *request, struct holdings *holdings, char **folder) {
    uint64_t random;
    struct stat status;
    if (getrandom(&random, sizeof random, 0) < 0) return false;
    snprintf(request->folder, sizeof request->folder, "%014" PRIx64, random >> 8);
    if (asprintf(folder, "%s/%s", template->plan.folders, request->folder) < 0) return *folder = NULL, false;
    return mkdir(*folder, 0700) == 0 && stat(*folder, &status) == 0 && bulkhead_holdings_add(holdings, *folder, *folder, &status, false) == 0;
}

static bool wait_until(int socket, short event) {
    int count;
    while ((count = poll(&(struct pollfd){socket, event, 0}, 1, PATIENCE_MILLISECONDS)) < 0 && errno == EINTR) {}
    if (count == 0) errno = ETIMEDOUT;
    return count > 0;
}

static bool ask(const struct bulkhead_template *template, const struct fork_request *request, struct bulkhead_fork_inputs inputs,
                struct bulkhead_spawn_result *result) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) return fail(result, "socketpair");
    result->lifeline = bulkhead_off_standard(ends[0]);
    setsockopt(result->lifeline, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    const int attached[] = {ends[1], inputs.printed, inputs.errors, inputs.socket, inputs.broker};
    long sent;
    while ((sent = bulkhead_send(template->channel, request, sizeof *request, attached, FORK_BROKER + (inputs.broker >= 0))) < 0 &&
           errno == EAGAIN && wait_until(template->channel, POLLOUT)) {}
    if (sent < 0) fail(result, "sendmsg to its template");
    close(ends[1]);
    return sent >= 0;
}

/// The kernel says which process it is, as the launcher counts.
static bool await_fork(struct gate *gate, struct bulkhead_spawn_result *result) {
    int unasked[bulkhead_most_descriptors], id = -EPIPE;
    struct bulkhead_extras extras;
    if (!wait_until(result->lifeline, POLLIN) || bulkhead_receive(result->lifeline, &id, sizeof id, unasked, &extras, -1) < 0) {
        return fail(result, "recvmsg from its template");
    }
    for (size_t index = 0; index < extras.descriptor_count; index++) close(unasked[index]);
    if (id <= 0 || extras.sender_id <= 0) return errno = id < 0 && id > -4096 ? -id : EPROTO, fail(result, "fork");
    gate->inner_id = id;
    gate->helper = result->pid = extras.sender_id;
    return true;
}

struct bulkhead_spawn_result bulkhead_fork(struct bulkhead_template *template, struct bulkhead_fork_inputs inputs, char **folder) {
    struct bulkhead_spawn_result result = {.lifeline = -1, .layers = template->layers};
    struct fork_request request = {.number = ++template->last_number};
    struct gate *gate = malloc(sizeof *gate);
    if (!gate) return fail(&result, "malloc"), result;
    *gate = template->model;
    gate->fork_number = request.number;
    template->arrivals->has_begun = true;
    bool is_made = (bulkhead_holdings_copy_granted(&gate->holdings, &template->model.holdings) == 0 || fail(&result, "malloc")) &&
                   ((gate->cause = bulkhead_cause_make()) || fail(&result, "malloc")) &&
                   (!*template->plan.folders || make_folder(template, &request, &gate->holdings, folder) || fail(&result, "mkdir")) &&
                   ask(template, &request, inputs, &result) && await_fork(gate, &result);
    if (is_made) result.fork = bulkhead_cause_share(gate->cause);
    if (is_made && bulkhead_arrivals_add(template->arrivals, gate)) {
        // It has run none of the helper's code until now. If this fails, it has ended, and the template says how.
        bulkhead_send(result.lifeline, "g", 1, NULL, 0);
        return result;
    }
    if (is_made) errno = EPIPE, fail(&result, "fork");
    bulkhead_cause_release(result.fork);
    result.fork = NULL;
    bulkhead_close(&result.lifeline);
    bulkhead_gate_leave(gate);
    return result;
}

bool bulkhead_reap_fork(const struct bulkhead_spawn_result *fork, struct bulkhead_usage *usage, bool *signalled, int *value) {
    struct fork_ending ending;
    ssize_t count;
    while ((count = recv(fork->lifeline, &ending, sizeof ending, MSG_PEEK)) < 0 && errno == EINTR) {}
    // All of a template's forks are killed when it ends.
    if (count != sizeof ending) ending = (struct fork_ending){.status = SIGKILL, .was_signalled = true};
    *usage = (struct bulkhead_usage){ending.processor_microseconds, ending.peak_bytes, .is_peak_its_own = true};
    *signalled = ending.was_signalled;
    *value = ending.status;
    if (count != sizeof ending) {
        strcpy(usage->cause, "The template that it was forked from had ended.");
    } else if (*signalled && *value == SIGKILL && !ending.was_dismissed) {
        bulkhead_cause_explain(fork->fork, usage->cause);
    }
    bulkhead_cause_release(fork->fork);
    return true;
}
