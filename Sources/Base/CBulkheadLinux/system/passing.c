// Control messages are laid out by macros, which Swift doesn't import.
#define _GNU_SOURCE
#include "passing.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

// Distributions' headers lag behind their kernels.
enum { PASS_PIDFD = 76, PEER_PIDFD = 77, MESSAGE_PIDFD = 4 };

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(bulkhead_most_descriptors * sizeof(int)) + CMSG_SPACE(sizeof(struct ucred)) +
               CMSG_SPACE(sizeof(int))];
};

long bulkhead_send(int socket, const void *bytes, size_t count, const int *descriptors, size_t descriptor_count) {
    return bulkhead_send_both(socket, bytes, count, NULL, 0, descriptors, descriptor_count);
}

long bulkhead_send_both(int socket, const void *bytes, size_t count, const void *more, size_t more_count,
                        const int *descriptors, size_t descriptor_count) {
    if (descriptor_count == 0 && more_count == 0) return send(socket, bytes, count, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (descriptor_count > bulkhead_most_descriptors) return errno = EINVAL, -1;
    size_t size = descriptor_count * sizeof(int);
    union control control = {.header = {CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS}};
    if (size > 0) memcpy(CMSG_DATA(&control.header), descriptors, size);
    struct msghdr message = {
        .msg_iov = (struct iovec[]){{(void *)bytes, count}, {(void *)more, more_count}},
        .msg_iovlen = 2,
        .msg_control = &control,
        .msg_controllen = size > 0 ? CMSG_LEN(size) : 0,
    };
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

long bulkhead_receive(int socket, void *bytes, size_t count, int *descriptors, struct bulkhead_extras *extras, int peek) {
    union control control;
    struct msghdr message = {
        .msg_iov = &(struct iovec){bytes, count},
        .msg_iovlen = 1,
        .msg_control = &control,
        // The kernel gives as many descriptors as there is room for here.
        .msg_controllen = peek < 0 || peek >= bulkhead_most_descriptors ? sizeof control : CMSG_LEN((size_t)peek * sizeof(int)),
    };
    *extras = (struct bulkhead_extras){.sender_process = -1};
    long result = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC | (peek < 0 ? 0 : MSG_PEEK));
    if (result < 0) return result;
    extras->lost_descriptors = message.msg_flags & MSG_CTRUNC;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
        size_t size = part->cmsg_len - CMSG_LEN(0);
        if (part->cmsg_level != SOL_SOCKET) continue;
        if (part->cmsg_type == SCM_RIGHTS && size <= bulkhead_most_descriptors * sizeof(int)) {
            memcpy(descriptors, CMSG_DATA(part), size);
            extras->descriptor_count = size / sizeof(int);
        } else if (part->cmsg_type == SCM_CREDENTIALS && size == sizeof(struct ucred)) {
            struct ucred sender;
            memcpy(&sender, CMSG_DATA(part), size);
            extras->has_sender = true;
            extras->sender_id = sender.pid;
            extras->sender = (struct bulkhead_credentials){sender.uid, sender.gid};
        } else if (part->cmsg_type == MESSAGE_PIDFD && size == sizeof(int)) {
            // It is a negative error number if the sender has gone.
            memcpy(&extras->sender_process, CMSG_DATA(part), size);
            if (extras->sender_process < 0) extras->sender_process = -1;
        }
    }
    return result;
}

long bulkhead_send_descriptor(int socket, const void *bytes, size_t count, int descriptor) {
    return bulkhead_send(socket, bytes, count, &descriptor, descriptor >= 0);
}

long bulkhead_receive_descriptor(int socket, void *bytes, size_t count, int *descriptor) {
    int received[bulkhead_most_descriptors];
    struct bulkhead_extras extras;
    long result = bulkhead_receive(socket, bytes, count, received, &extras, -1);
    *descriptor = extras.descriptor_count ? received[0] : -1;
    for (size_t index = 1; index < extras.descriptor_count; index++) close(received[index]);
    if (extras.sender_process >= 0) close(extras.sender_process);
    return result;
}

int bulkhead_peer_credentials(int socket, struct bulkhead_credentials *credentials) {
    struct ucred peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0) return -1;
    *credentials = (struct bulkhead_credentials){peer.uid, peer.gid};
    return 0;
}

int bulkhead_peer_process(int socket) {
    int pidfd;
    return getsockopt(socket, SOL_SOCKET, PEER_PIDFD, &pidfd, &(socklen_t){sizeof pidfd}) < 0 ? -1 : pidfd;
}

void bulkhead_report_sender(int socket, bool on) {
    setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &(int){on}, sizeof(int));
    setsockopt(socket, SOL_SOCKET, PASS_PIDFD, &(int){on}, sizeof(int));
}

int bulkhead_accept(int listener) { return accept4(listener, NULL, NULL, SOCK_CLOEXEC); }
