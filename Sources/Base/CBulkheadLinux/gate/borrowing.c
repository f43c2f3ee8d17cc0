// Gets the gate a copy of a helper's socket, so that it can connect that socket or listen on it.
//
// The gate takes the copy with pidfd_getfd. Docker's default profile refuses that call, so there the gate makes each Unix
// socket itself, and keeps a copy until the helper tries to connect it or to listen.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "gate.h"
#include "surroundings.h"

/// The gate isn't told when a helper closes a socket, so the oldest copy makes room for a new one.
enum { MOST_KEPT = 64 };

struct kept_sockets {
    uint64_t made;
    /// A place whose `order` is 0 is free.
    struct kept_socket {
        uint64_t order;
        ino_t inode;
        int copy;
    } places[MOST_KEPT];
};

/// Guards each gate's `kept_sockets`, which the threads that make its calls share.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct kept_socket *place_of(struct kept_sockets *kept, ino_t inode) {
    for (size_t index = 0; kept && index < MOST_KEPT; index++) {
        if (kept->places[index].order && kept->places[index].inode == inode) return &kept->places[index];
    }
    return NULL;
}

/// Takes over `copy`, unless it returns false.
static bool keep(struct gate *gate, int copy) {
    struct stat status;
    if (fstat(copy, &status) < 0) return false;
    pthread_mutex_lock(&lock);
    if (!gate->kept_sockets) gate->kept_sockets = calloc(1, sizeof *gate->kept_sockets);
    struct kept_sockets *kept = gate->kept_sockets;
    struct kept_socket replaced = {0};
    if (kept) {
        struct kept_socket *oldest = kept->places;
        for (struct kept_socket *place = oldest; place < kept->places + MOST_KEPT; place++) {
            if (place->order < oldest->order) oldest = place;
        }
        replaced = *oldest;
        *oldest = (struct kept_socket){++kept->made, status.st_ino, copy};
    }
    pthread_mutex_unlock(&lock);
    if (replaced.order) close(replaced.copy);
    return kept;
}

long bulkhead_gate_make_socket(const struct question *question) {
    int type = (int)question->notice.data.args[1];
    int made = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    if (made < 0) return -errno;
    // The gate's thread hears no later question until this returns, so the copy stays until it has been handed over.
    if (!keep(question->gate, made)) return close(made), -ENOMEM;
    return bulkhead_gate_hand_over(question, made, type & SOCK_CLOEXEC);
}

static int take_from_asker(const struct question *question) {
    int process = (int)syscall(SYS_pidfd_open, bulkhead_gate_status(question->asker, "Tgid"), 0);
    if (process < 0) return -1;
    bool is_asker = ioctl(question->gate->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &question->notice.id) == 0;
    int copy = is_asker ? (int)syscall(SYS_pidfd_getfd, process, (int)question->notice.data.args[0], 0) : -1;
    close(process);
    return copy;
}

int bulkhead_gate_borrow_socket(const struct question *question) {
    // Closing a copy of a file would drop the launcher's locks on it.
    struct stat status;
    if (!bulkhead_gate_stat_descriptor(question, &status) || !S_ISSOCK(status.st_mode)) return -1;
    if (bulkhead_can_borrow()) return take_from_asker(question);
    pthread_mutex_lock(&lock);
    const struct kept_socket *place = place_of(question->gate->kept_sockets, status.st_ino);
    int copy = place ? fcntl(place->copy, F_DUPFD_CLOEXEC, 3) : -1;
    pthread_mutex_unlock(&lock);
    return copy;
}

void bulkhead_gate_return_socket(struct gate *gate, int borrowed, bool is_last_call) {
    struct stat status;
    if (is_last_call && fstat(borrowed, &status) == 0) {
        pthread_mutex_lock(&lock);
        struct kept_socket *place = place_of(gate->kept_sockets, status.st_ino);
        if (place) {
            close(place->copy);
            place->order = 0;
        }
        pthread_mutex_unlock(&lock);
    }
    close(borrowed);
}

void bulkhead_gate_forget_sockets(struct gate *gate) {
    for (size_t index = 0; gate->kept_sockets && index < MOST_KEPT; index++) {
        if (gate->kept_sockets->places[index].order) close(gate->kept_sockets->places[index].copy);
    }
    free(gate->kept_sockets);
}
