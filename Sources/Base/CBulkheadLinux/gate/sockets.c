// Sockets among a helper's own processes, and the named ones that it has been granted.
//
// A socket's path leads to it through any mount, even one that is read-only, and Landlock has a say only from version 9.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "gate.h"
#include "surroundings.h"

/// The spare byte ends a path that fills its field.
union address {
    struct sockaddr any;
    struct sockaddr_un local;
    char bytes[sizeof(struct sockaddr_storage) + 1];
};

static bool has_path(const union address *address) { return address->any.sa_family == AF_UNIX && *address->local.sun_path; }

static long connect_to_file(int socket, int file) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strcpy(address.sun_path, bulkhead_path_of(file).text);
    return connect(socket, (struct sockaddr *)&address, sizeof address) < 0 ? -errno : 0;
}

static long connect_inside(const struct question *question, int socket, const union address *address, socklen_t size) {
    const struct gate *gate = question->gate;
    if (!has_path(address)) {
        // A socket that was handed in belongs to the host's network.
        if (!gate->network || bulkhead_network_of(socket) != gate->network) return -EPERM;
        return connect(socket, &address->any, size) < 0 ? -errno : 0;
    }
    int file = bulkhead_gate_find(gate, question->asker, AT_FDCWD, address->local.sun_path, true);
    if (file < 0) return file;
    const struct writable_path *writable = bulkhead_gate_writable_path_of(gate, question->asker, file);
    bool is_own = writable && writable->temporary_path && !bulkhead_gate_may_be_brought(gate, question->asker, file);
    long result = is_own ? connect_to_file(socket, file) : -EPERM;
    close(file);
    return result;
}

/// Without a network of its own, only a path keeps others from reaching it.
static long listen_at_path(int socket, int backlog) {
    union address address = {0};
    if (getsockname(socket, &address.any, &(socklen_t){sizeof address - 1}) < 0 || !has_path(&address)) return -EPERM;
    return listen(socket, backlog) < 0 ? -errno : 0;
}

/// Landlock judges the path too, but its rule for a private /tmp reaches the folders that are granted beneath that.
static long judge_binding(const struct question *question, const union address *address) {
    // An asker that swapped a path for an abstract name could hold that name, but not listen.
    if (!has_path(address)) return question->gate->network ? GO_AHEAD : -EPERM;
    struct named_path named = {.folder = AT_FDCWD};
    const char *name;
    strcpy(named.text, address->local.sun_path);
    int folder = bulkhead_gate_find_parent(question, &named, &name);
    const struct writable_path *writable = folder < 0 ? NULL : bulkhead_gate_writable_path_of(question->gate, question->asker, folder);
    if (folder >= 0) close(folder);
    return writable && !writable->temporary_path ? -EACCES : GO_AHEAD;
}

long bulkhead_gate_use_socket(const struct question *question) {
    const struct seccomp_data *call = &question->notice.data;
    if (call->nr == SYS_bind && bulkhead_gate_is_about_netlink(question)) return 0;
    if (question->gate->has_machines_network) return GO_AHEAD;
    // The helper can make connecting a socket of its own wait, and closing one too, for as long as it likes.
    if (call->nr != SYS_bind && !question->may_wait) return MUST_WAIT;
    union address address = {0};
    socklen_t size = call->nr == SYS_listen ? 0 : (socklen_t)call->args[2];
    if (size > sizeof(struct sockaddr_storage)) return -EINVAL;
    if (size > 0 && bulkhead_gate_read(question, call->args[1], &address, size) != size) return -EPERM;
    if (call->nr == SYS_bind) return judge_binding(question, &address);
    int socket = bulkhead_gate_borrow_socket(question);
    if (socket < 0) return -EPERM;
    long result = call->nr == SYS_listen ? listen_at_path(socket, (int)call->args[1])
                                         : connect_inside(question, socket, &address, size);
    bulkhead_gate_return_socket(question->gate, socket, result != -EAGAIN);
    return result;
}

/// A helper that may write outside its temporary folders could have put a link on the way to its socket.
static bool may_have_been_diverted(const struct gate *gate, const char *path, int file) {
    char name[PATH_MAX];
    return bulkhead_may_write_granted(&gate->holdings) && (!bulkhead_name_of(file, name) || strcmp(name, path) != 0);
}

long bulkhead_gate_connect_granted(const struct question *question) {
    const struct holdings *holdings = &question->gate->holdings;
    uint32_t index = (uint32_t)question->notice.data.args[2] - bulkhead_granted_socket;
    if (index >= holdings->socket_count) return -EPERM;
    int file = open(holdings->sockets[index], O_PATH | O_CLOEXEC);
    if (file < 0) return -errno;
    // A server that has stopped accepting must not hold up the gate.
    int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    long result = client < 0                                                                ? -errno
                  : may_have_been_diverted(question->gate, holdings->sockets[index], file) ? -ELOOP
                                                                                            : connect_to_file(client, file);
    if (result == 0) result = fcntl(client, F_SETFL, 0) < 0 ? -errno : bulkhead_gate_hand_over(question, client, true);
    if (client >= 0) close(client);
    close(file);
    return result;
}
