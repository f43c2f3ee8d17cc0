// Serves a host that has asked for a template. The host's socket then brings its requests for forks, each with a control
// socket on which the supervisor says the same as it does of any helper.
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "passing.h"
#include "supervisor.h"
#include "system_calls.h"
#include "temporary_folder.h"

/// More than a host's largest pool, with those that are ending.
enum { MOST_FORKS = 4096 };

/// What is watched for the template and for each fork, and what comes before those.
enum { CONTROL, PRINTED, ERRORS, PROCESS, EACH };
enum { SIGNALS, LOG, REQUESTS, FIRST_MEMBER };

struct member {
    int control;
    struct helper helper;
};

static struct {
    int requests;
    /// Whether the host has been sent the template's first words.
    bool has_spoken;
    struct report report;
    /// The template is the first.
    struct member *members[1 + MOST_FORKS];
    size_t count;
} s;

static void tell(int socket, const char *bytes, size_t count) { send(socket, bytes, count, MSG_DONTWAIT | MSG_NOSIGNAL); }

static void send_report(int control) {
    tell(control, s.report.bytes, s.report.count);
    shutdown(control, SHUT_WR);
    close(control);
}

static void add(int control, const struct helper *helper) {
    char line[32];
    tell(control, line, (size_t)snprintf(line, sizeof line, "layers %u\n", helper->started.process.layers));
    if (!(s.members[s.count] = malloc(sizeof(struct member)))) abort();
    *s.members[s.count++] = (struct member){control, *helper};
}

static void *remove_folder(void *path) {
    bulkhead_remove_tree(path);
    free(path);
    return NULL;
}

static void finish(size_t index) {
    struct member *member = s.members[index];
    helper_reap(&member->helper, &s.report);
    send_report(member->control);
    // A fork may have left many files, and the others must not wait for those.
    char **folder = &member->helper.started.temporary_folder;
    pthread_t thread;
    if (index > 0 && *folder && rmdir(*folder) < 0 && pthread_create(&thread, NULL, remove_folder, *folder) == 0) {
        pthread_detach(thread);
        *folder = NULL;
    }
    helper_clear_up(&member->helper);
    free(member);
    s.members[index] = s.members[--s.count];
}

static void pass_on_first_words(void) {
    char line[PATH_MAX + 512];
    ssize_t count = recv(bulkhead_template_channel(s.members[0]->helper.started.as_template), line, sizeof line, MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) return;
    if (count > 0) tell(s.requests, line, (size_t)count);
    shutdown(s.requests, SHUT_WR);
    s.has_spoken = true;
}

static void take_request(void) {
    enum { HOSTS_CONTROL, SOCKET, BROKER };
    int descriptors[bulkhead_most_descriptors];
    struct bulkhead_extras extras;
    long count = bulkhead_receive(s.requests, &(char){0}, 1, descriptors, &extras, -1);
    if (count < 0 && errno == EAGAIN) return;
    if (count <= 0) return bulkhead_close(&s.requests);
    size_t given = extras.descriptor_count;
    if (given == 0) return;
    struct helper fork = no_helper;
    if (given <= SOCKET || extras.lost_descriptors || !is_unix_stream(descriptors[HOSTS_CONTROL]) || !is_unix_stream(descriptors[SOCKET])) {
        refuse(&s.report, "launch", "It can't read the host's request.");
    } else if (s.count > MOST_FORKS) {
        refuse(&s.report, "busy", "Its template has %d forks already.", MOST_FORKS);
    } else {
        helper_fork(&fork, &s.members[0]->helper, descriptors[SOCKET], given > BROKER ? descriptors[BROKER] : -1, &s.report);
    }
    if (helper_is_running(&fork)) add(descriptors[HOSTS_CONTROL], &fork); else send_report(descriptors[HOSTS_CONTROL]);
    for (size_t index = SOCKET; index < given; index++) close(descriptors[index]);
}

/// A stalled journal holds up the helpers' writes, but must not keep their host from hearing of their ends.
static bool log_has_room(void) { return poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, 0) > 0; }

/// Returns false once the template has ended.
static bool handle_events(int signals) {
    static struct pollfd watched[FIRST_MEMBER + EACH * (1 + MOST_FORKS)];
    struct helper *template = &s.members[0]->helper;
    bool may_log = log_has_room();
    watched[SIGNALS] = (struct pollfd){template->was_killed ? -1 : signals, POLLIN, 0};
    watched[LOG] = (struct pollfd){may_log ? -1 : STDOUT_FILENO, POLLOUT, 0};
    watched[REQUESTS] = (struct pollfd){s.has_spoken ? s.requests : bulkhead_template_channel(template->started.as_template), POLLIN, 0};
    for (size_t index = 0; index < s.count; index++) {
        const struct member *member = s.members[index];
        struct pollfd *own = &watched[FIRST_MEMBER + EACH * index];
        own[CONTROL] = (struct pollfd){member->helper.was_killed ? -1 : member->control, POLLIN, 0};
        own[PRINTED] = (struct pollfd){may_log ? member->helper.started.printed : -1, POLLIN, 0};
        own[ERRORS] = (struct pollfd){may_log ? member->helper.started.errors : -1, POLLIN, 0};
        own[PROCESS] = (struct pollfd){member->helper.started.process.lifeline, POLLIN, 0};
    }
    size_t count = s.count;
    if (poll(watched, FIRST_MEMBER + EACH * count, -1) < 0) return usleep(10000), true;

    if (watched[SIGNALS].revents) helper_kill(template);
    if (watched[REQUESTS].revents) s.has_spoken ? take_request() : pass_on_first_words();
    // The last takes the place of one that has ended, and has been seen to by then.
    for (size_t index = count; index-- > 0;) {
        struct helper *helper = &s.members[index]->helper;
        const struct pollfd *own = &watched[FIRST_MEMBER + EACH * index];
        // A host says nothing on a control socket, so this is a hang-up.
        if (own[CONTROL].revents) helper_kill(helper);
        if (own[PRINTED].revents && log_has_room()) helper_relay(helper, &helper->printed, &helper->started.printed);
        if (own[ERRORS].revents && log_has_room()) helper_relay(helper, &helper->errors, &helper->started.errors);
        if (own[PROCESS].revents && index > 0) finish(index);
    }
    return !watched[FIRST_MEMBER + PROCESS].revents;
}

void serve_forks(const struct helper *template, int control, int requests, int signals) {
    struct rlimit open_files;
    if (getrlimit(RLIMIT_NOFILE, &open_files) == 0) setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max});
    s.requests = requests;
    add(control, template);
    while (handle_events(signals)) {}
    while (s.count > 0) {
        struct helper *last = &s.members[s.count - 1]->helper;
        if (s.count > 1) last->was_killed = last->has_lost_template = true;
        finish(s.count - 1);
    }
}
