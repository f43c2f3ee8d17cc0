#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "passing.h"
#include "supervisor.h"
#include "system_calls.h"

enum { MOST_CLIENTS = 480, REQUEST_SECONDS = 10, PING_SECONDS = 5, HOLD_SECONDS = 2, LEAST_RUN_SECONDS = 5 };

enum client_state {
    FREE,
    /// Connected, and its request has not come.
    SILENT,
    /// Its socket is waiting for a helper.
    QUEUED,
    /// A shared helper has been sent its socket. The copy here lets the next helper have it if this one exits first.
    OFFERED,
    ATTACHED,
};

struct client {
    enum client_state state;
    int control;
    time_t request_deadline;
    struct request request;
};

static struct {
    const struct options *options;
    bool shared, stopping, awaiting_receipt, helper_has_served, drain_requested;
    int listener;
    /// To a shared helper, or -1.
    int channel;
    /// A copy of a shared helper's connection to its broker, or -1.
    int broker;
    /// Only a new helper can have a new broker. A broker that can't start must not make the service restart at once.
    bool has_lost_broker;
    time_t earliest_restart;
    /// When a shared helper must have answered a ping, or 0.
    time_t ping_deadline;
    bool is_ping_sent;
    /// When a shared helper that no host is using must have exited, or 0.
    time_t idle_deadline;
    /// While it is stopping, new hosts wait in the socket until then. After that, this helper has to serve them too.
    time_t hold_deadline;
    /// The helper's line of status, with its letter, as far as that has come.
    char status[STATUS_BYTES];
    size_t status_count;
    bool has_activities;
    struct helper helper;
    struct report report;
    struct client clients[MOST_CLIENTS];
} s;

static time_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec;
}

static struct client *find(enum client_state state) {
    for (struct client *client = s.clients; client < s.clients + MOST_CLIENTS; client++) {
        if (client->state == state) return client;
    }
    return NULL;
}

static void attach(struct client *client) {
    char line[32];
    int length = snprintf(line, sizeof line, "layers %u\n", s.helper.started.process.layers);
    send(client->control, line, (size_t)length, MSG_DONTWAIT | MSG_NOSIGNAL);
    request_close(&client->request);
    client->state = ATTACHED;
}

static void drop(struct client *client) {
    close(client->control);
    request_close(&client->request);
    client->state = FREE;
}

static void dismiss(struct client *client) {
    send(client->control, s.report.bytes, s.report.count, MSG_DONTWAIT | MSG_NOSIGNAL);
    // The host reads to the end, and the manager keeps a copy of an accepted socket until the unit has stopped.
    shutdown(client->control, SHUT_WR);
    drop(client);
}

static void dismiss_all(enum client_state state) {
    for (struct client *client; (client = find(state));) dismiss(client);
}

/// A failure that is likely to be repeated at once must not become a busy loop.
static void pause_after(const char *call) {
    if (errno == EINTR || errno == EAGAIN || errno == ECONNABORTED) return;
    fprintf(stderr, "bulkhead-supervisor: %s: %s\n", call, strerror(errno));
    usleep(200000);
}

static int accept_host(void) {
    int control = accept4(s.listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (control < 0) pause_after("accept");
    return control;
}

static void admit(int control) {
    if (control >= 0) *find(FREE) = (struct client){SILENT, control, now() + REQUEST_SECONDS, request_empty(s.options)};
}

static void read_request(struct client *client) {
    switch (request_read(&client->request, client->control, s.options, &s.report)) {
    case REQUEST_NOT_YET: return;
    case REQUEST_HUNG_UP: return drop(client);
    case REQUEST_REFUSED: return dismiss(client);
    case REQUEST_READ: client->state = QUEUED;
    }
}

/// It fails if the kernel is short of memory, and the caller has to try again.
static bool tell_helper(char message) { return bulkhead_send(s.channel, &message, 1, NULL, 0) > 0; }

/// A host says nothing after its request, so this is a hang-up: it wants the helper gone.
static void host_let_go(struct client *client) {
    drop(client);
    if (!s.shared) return helper_kill(&s.helper);
    if (!s.helper_has_served && !find(QUEUED) && !find(OFFERED)) {
        // It has not managed to start, and nobody waits for it. A host that comes meanwhile gets the next one.
        s.helper_has_served = helper_is_running(&s.helper);
        return helper_kill(&s.helper);
    }
    // No host may end a shared helper. But it may have let go because the helper is frozen, so that is looked into.
    if (s.channel < 0 || s.ping_deadline || !s.helper_has_served) return;
    s.is_ping_sent = tell_helper('p');
    s.ping_deadline = now() + PING_SECONDS + 1;
}

static void start_shared_helper(const struct client *first) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        return refuse(&s.report, "launch", "socketpair: %s.", strerror(errno));
    }
    // It takes nothing from any one host.
    struct request request = request_empty(s.options);
    request.socket = ends[1];
    memcpy(request.stamp, first->request.stamp, sizeof request.stamp);
    bool lacks_broker = s.options->broker && (request.broker = summon_broker(s.options->broker)) < 0;
    if (lacks_broker) refuse(&s.report, "launch", "It can't reach its broker at %s: %s.", s.options->broker, strerror(errno));
    bool started = !lacks_broker && helper_start(&s.helper, s.options, &request, &s.report);
    if (started) s.channel = ends[0]; else close(ends[0]);
    if (started) {
        s.broker = request.broker;
        request.broker = -1;
        s.earliest_restart = now() + LEAST_RUN_SECONDS;
    }
    request_close(&request);
}

/// A helper is started only for a host that is waiting, so one that dies at start is never restarted in a loop.
static void place_next_client(int signals) {
    struct client *client = find(QUEUED);
    if (!client) return;
    if (!s.shared) {
        bool started = helper_start(&s.helper, s.options, &client->request, &s.report);
        if (started && client->request.wants_template) {
            serve_forks(&s.helper, client->control, client->request.socket, signals);
            exit(0);
        }
        return started ? attach(client) : dismiss(client);
    }
    if (!helper_is_running(&s.helper)) start_shared_helper(client);
    if (!helper_is_running(&s.helper)) return dismiss_all(QUEUED);
    while (client && !helper_is_verified(&s.helper, &client->request, &s.report)) {
        dismiss(client);
        client = find(QUEUED);
    }
    if (!client || s.awaiting_receipt || s.channel < 0) return;
    int attached[] = {client->request.socket, client->request.signers};
    // This fails while the user has too many descriptors in flight. The host then stays queued for another try.
    if (bulkhead_send(s.channel, "c", 1, attached, bulkhead_is_sealed(attached[1]) ? 2 : 1) < 0) return;
    client->state = OFFERED;
    s.awaiting_receipt = true;
}

static void add_to_status(char letter) {
    if (letter != '\n') {
        if (s.status_count < sizeof s.status - 1) s.status[s.status_count++] = letter;
        return;
    }
    s.status[s.status_count] = 0;
    s.status_count = 0;
    s.has_activities = *s.status == 'S';
    notify_status(s.status + 1);
}

/// Returns false if there was nothing to read.
static bool read_channel(void) {
    char message;
    ssize_t count = s.channel < 0 ? -1 : recv(s.channel, &message, 1, MSG_DONTWAIT);
    if (count < 0 && (s.channel < 0 || errno == EAGAIN)) return false;
    if (count <= 0) {
        // It is exiting, or else can take no more hosts and has to go.
        bulkhead_close(&s.channel);
        s.ping_deadline = now() + PING_SECONDS;
        return false;
    }
    if (s.status_count > 0 || message == 's' || message == 'S') return add_to_status(message), true;
    s.ping_deadline = 0;
    if (message != 'c') return true;
    struct client *client = find(OFFERED);
    if (client) attach(client);
    s.awaiting_receipt = false;
    s.helper_has_served = true;
    return true;
}

static void helper_ended(void) {
    while (read_channel()) {}
    helper_reap(&s.helper, &s.report);
    dismiss_all(ATTACHED);
    struct client *offered = find(OFFERED);
    if (offered) offered->state = QUEUED;
    if (!s.helper_has_served) dismiss_all(QUEUED);
    helper_clear_up(&s.helper);
    bulkhead_close(&s.channel);
    bulkhead_close(&s.broker);
    s.has_lost_broker = false;
    s.ping_deadline = 0;
    s.awaiting_receipt = s.helper_has_served = s.drain_requested = s.has_activities = false;
    s.status_count = 0;
}

/// When the unit is stopped, a shared helper finishes its calls. New hosts wait in the socket for the next start, if that is soon.
static void continue_stopping(void) {
    if (!s.shared) return helper_kill(&s.helper);
    if (s.channel < 0 || s.drain_requested || find(SILENT) || find(QUEUED) || find(OFFERED)) return;
    s.drain_requested = tell_helper('d');
    s.hold_deadline = now() + HOLD_SECONDS + 1;
}

static time_t seconds_in(const char *variable) { return getenv(variable) ? atoll(getenv(variable)) / 1000 : 0; }

/// Exiting when idle is the helper's own code, and one that has been turned off must not be able to stay.
static void enforce_idle_exit(void) {
    bool may_stay = s.has_activities && s.options->may_stay;
    if (!s.shared || !helper_is_running(&s.helper) || may_stay || find(QUEUED) || find(OFFERED) || find(ATTACHED)) {
        s.idle_deadline = 0;
    } else if (!s.idle_deadline) {
        s.idle_deadline =
            now() + seconds_in("BULKHEAD_SERVICE_IDLE_MS") + seconds_in("BULKHEAD_SERVICE_STUCK_MS") + PING_SECONDS;
    } else if (now() >= s.idle_deadline) {
        fputs("bulkhead-supervisor: the helper has stayed though it has no host, and is being killed\n", stderr);
        helper_kill(&s.helper);
    }
}

static void enforce_deadlines(void) {
    enforce_idle_exit();
    if (s.has_lost_broker && !s.stopping && now() >= s.earliest_restart) {
        fputs("<3>bulkhead-supervisor: the helper's broker has gone, so the service is stopping\n", stderr);
        s.stopping = true;
    }
    if (s.ping_deadline && !s.is_ping_sent) s.is_ping_sent = tell_helper('p');
    if (s.ping_deadline && now() >= s.ping_deadline) {
        fputs("bulkhead-supervisor: the helper doesn't respond, and is being killed\n", stderr);
        helper_kill(&s.helper);
    }
    for (struct client *client = s.clients; client < s.clients + MOST_CLIENTS; client++) {
        // One that says nothing must not hold up a restart.
        time_t deadline = client->request_deadline - (s.stopping ? REQUEST_SECONDS - HOLD_SECONDS : 0);
        if (client->state == SILENT && now() >= deadline) drop(client);
    }
}

static void handle_events(int signals) {
    // A stalled journal holds up the helper's writes, but must not keep its hosts from hearing of its end.
    bool log_has_room = poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, 0) > 0;
    bool takes_hosts = !s.stopping || (s.drain_requested && s.channel >= 0 && now() >= s.hold_deadline);
    enum { SIGNALS, LISTENER, LOG, PRINTED, ERRORS, CHANNEL, BROKER, PROCESS, FIRST_CLIENT };
    struct pollfd watched[FIRST_CLIENT + MOST_CLIENTS] = {
        [SIGNALS] = {s.stopping ? -1 : signals, POLLIN, 0},
        [LISTENER] = {!takes_hosts || !find(FREE) ? -1 : s.listener, POLLIN, 0},
        [LOG] = {log_has_room ? -1 : STDOUT_FILENO, POLLOUT, 0},
        [PRINTED] = {log_has_room ? s.helper.started.printed : -1, POLLIN, 0},
        [ERRORS] = {log_has_room ? s.helper.started.errors : -1, POLLIN, 0},
        [CHANNEL] = {s.channel, POLLIN, 0},
        [BROKER] = {s.has_lost_broker ? -1 : s.broker, 0, 0},
        [PROCESS] = {s.helper.started.process.lifeline, POLLIN, 0},
    };
    // `poll` refuses more entries than the process may have descriptors, so unused ones at the end are left off.
    int count = MOST_CLIENTS;
    while (count > 0 && s.clients[count - 1].state == FREE) count--;
    for (int index = 0; index < count; index++) {
        const struct client *client = &s.clients[index];
        watched[FIRST_CLIENT + index] = (struct pollfd){client->state == FREE ? -1 : client->control, POLLIN, 0};
    }
    // No event says when a send that has failed may succeed.
    bool must_retry = find(QUEUED) && !s.awaiting_receipt;
    int milliseconds = s.shared && (!takes_hosts || must_retry) ? 100 : s.ping_deadline || s.has_lost_broker || find(SILENT) ? 1000 : -1;
    if (milliseconds < 0 && s.idle_deadline) {
        time_t left = s.idle_deadline - now();
        milliseconds = left < 1 ? 1000 : left > 86400 ? 86400000 : (int)left * 1000;
    }
    if (poll(watched, FIRST_CLIENT + (nfds_t)count, milliseconds) < 0) pause_after("poll");

    for (int index = 0; index < count; index++) {
        struct client *client = &s.clients[index];
        if (watched[FIRST_CLIENT + index].revents) client->state == SILENT ? read_request(client) : host_let_go(client);
    }
    const bool was_stopping = s.stopping;
    if (watched[SIGNALS].revents) s.stopping = true;
    // Only a new start of the unit has new mounts. This host waits in the socket for that.
    if (watched[LISTENER].revents && is_granted_file_replaced(s.options)) s.stopping = true;
    if (watched[LISTENER].revents && s.stopping == was_stopping) admit(accept_host());
    if (watched[PRINTED].revents) helper_relay(&s.helper, &s.helper.printed, &s.helper.started.printed);
    if (watched[ERRORS].revents) helper_relay(&s.helper, &s.helper.errors, &s.helper.started.errors);
    for (int count = 0; watched[CHANNEL].revents && count < STATUS_BYTES && read_channel(); count++) {}
    if (watched[BROKER].revents) s.has_lost_broker = true;
    if (watched[PROCESS].revents) helper_ended();
}

void serve(const struct options *options, int socket, bool shared) {
    s.options = options;
    s.shared = shared;
    s.listener = shared ? socket : -1;
    s.channel = s.broker = -1;
    s.helper = no_helper;

    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    signal(SIGPIPE, SIG_IGN);
    int signals = signalfd(-1, &stop, SFD_CLOEXEC);

    if (shared) mark_granted_files(options);
    admit(shared ? accept_host() : socket);
    while (helper_is_running(&s.helper) || find(SILENT)) {
        handle_events(signals);
        enforce_deadlines();
        place_next_client(signals);
        if (s.stopping) continue_stopping();
    }
}
