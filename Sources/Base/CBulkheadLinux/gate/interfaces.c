// Tells a helper's programs which network interfaces they have: the machine's with the permission Network, and otherwise
// a loopback of their own or none.
//
// The kernel can't be left to answer. It would show routes and hardware addresses too, and for the helper's connection to
// its host it would describe the host's network. So the gate plays the kernel's part.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

// After net/if.h, whose names the kernel's headers then leave alone.
#include <linux/rtnetlink.h>

#include "gate.h"

enum { LOOPBACK_INDEX = 1, LOOPBACK_MTU = 65536, LOOPBACK_FLAGS = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };
/// The mode that tells one of these sockets from any other.
enum { STAND_IN_MODE = S_IFSOCK | 0707 };

static struct sockaddr_in internet_address(in_addr_t address) {
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(address)}};
}

// Netlink, which glibc, Go and Node use. The helper gets one end of a socket pair, and a thread answers at the other.

struct message {
    struct nlmsghdr header;
    union {
        struct ifinfomsg link;
        struct ifaddrmsg address;
        struct nlmsgerr error;
        char room[128];
    };
};

static void add_attribute(struct message *message, unsigned short type, const void *bytes, size_t count) {
    struct rtattr attribute = {(unsigned short)RTA_LENGTH(count), type};
    memcpy(mempcpy((char *)message + message->header.nlmsg_len, &attribute, sizeof attribute), bytes, count);
    message->header.nlmsg_len += RTA_SPACE(count);
}

/// An address may be listed under a label such as "eth0:1".
static int index_of(const char *label, const struct ifaddrs *all) {
    for (size_t length = strcspn(label, ":"); all; all = all->ifa_next) {
        bool is_link = all->ifa_addr && all->ifa_addr->sa_family == AF_PACKET;
        if (is_link && strlen(all->ifa_name) == length && strncmp(all->ifa_name, label, length) == 0) {
            return ((const struct sockaddr_ll *)all->ifa_addr)->sll_ifindex;
        }
    }
    return (int)if_nametoindex(label);
}

static void describe_link(struct message *message, const struct ifaddrs *entry, int index) {
    bool is_loopback = entry->ifa_flags & IFF_LOOPBACK;
    message->header.nlmsg_type = RTM_NEWLINK;
    message->header.nlmsg_len = NLMSG_SPACE(sizeof message->link);
    message->link = (struct ifinfomsg){.ifi_type = is_loopback ? ARPHRD_LOOPBACK : ARPHRD_NONE, .ifi_index = index, .ifi_flags = entry->ifa_flags};
    add_attribute(message, IFLA_IFNAME, entry->ifa_name, strlen(entry->ifa_name) + 1);
    if (is_loopback) add_attribute(message, IFLA_MTU, &(uint32_t){LOOPBACK_MTU}, sizeof(uint32_t));
}

static void describe_address(struct message *message, const struct ifaddrs *entry, int index) {
    bool is_old = entry->ifa_addr->sa_family == AF_INET;
    size_t start = is_old ? offsetof(struct sockaddr_in, sin_addr) : offsetof(struct sockaddr_in6, sin6_addr);
    size_t count = is_old ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    message->header.nlmsg_type = RTM_NEWADDR;
    message->header.nlmsg_len = NLMSG_SPACE(sizeof message->address);
    message->address = (struct ifaddrmsg){.ifa_family = (unsigned char)entry->ifa_addr->sa_family, .ifa_index = (unsigned)index};
    for (size_t byte = 0; entry->ifa_netmask && byte < count; byte++) {
        message->address.ifa_prefixlen += __builtin_popcount(((const unsigned char *)entry->ifa_netmask)[start + byte]);
    }
    add_attribute(message, IFA_ADDRESS, (const char *)entry->ifa_addr + start, count);
    if (is_old) add_attribute(message, IFA_LOCAL, (const char *)entry->ifa_addr + start, count);
}

/// Returns false if the helper has stopped reading.
static bool answer_request(int socket, const struct message *request, const struct ifaddrs *all) {
    int type = request->header.nlmsg_type, wanted = request->address.ifa_family;
    bool is_listing = (type == RTM_GETLINK || type == RTM_GETADDR) && request->header.nlmsg_flags & NLM_F_DUMP;
    const struct nlmsghdr header = {.nlmsg_flags = is_listing ? NLM_F_MULTI : 0, .nlmsg_seq = request->header.nlmsg_seq};
    for (const struct ifaddrs *entry = all; is_listing && entry; entry = entry->ifa_next) {
        struct message message = {.header = header, .room = {0}};
        int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_PACKET;
        if (type == RTM_GETLINK && family == AF_PACKET) {
            describe_link(&message, entry, index_of(entry->ifa_name, all));
        } else if (type == RTM_GETADDR && (family == AF_INET || family == AF_INET6) && (!wanted || wanted == family)) {
            describe_address(&message, entry, index_of(entry->ifa_name, all));
        }
        if (message.header.nlmsg_len && send(socket, &message, message.header.nlmsg_len, MSG_NOSIGNAL) < 0) return false;
    }
    struct message last = {.header = header, .error = {is_listing ? 0 : -EPERM, request->header}};
    last.header.nlmsg_type = is_listing ? NLMSG_DONE : NLMSG_ERROR;
    last.header.nlmsg_len = NLMSG_LENGTH(is_listing ? sizeof(int) : sizeof last.error);
    return send(socket, &last, last.header.nlmsg_len, MSG_NOSIGNAL) >= 0;
}

/// Programs read the sender's name as a netlink address, and heed only one whose port is 0. So it has just that size.
static int take_kernels_name(int socket) {
    struct stat status;
    if (fstat(socket, &status) < 0) return -1;
    struct sockaddr_nl name = {.nl_family = AF_UNIX, .nl_groups = (uint32_t)status.st_ino};
    return bind(socket, (struct sockaddr *)&name, sizeof name);
}

static long serve(const struct question *question, const struct ifaddrs *all) {
    int type = (int)question->notice.data.args[1], ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) return -errno;
    // A helper that sent its own end here, and read nothing, would otherwise keep this thread after its death.
    const struct timeval patience = {.tv_sec = 2};
    bool is_made = take_kernels_name(ends[0]) == 0 && fchmod(ends[1], STAND_IN_MODE) == 0 &&
                   setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
                   fcntl(ends[1], F_SETFL, type & SOCK_NONBLOCK ? O_NONBLOCK : 0) == 0;
    long result = is_made ? bulkhead_gate_hand_over(question, ends[1], type & SOCK_CLOEXEC) : -errno;
    close(ends[1]);
    for (struct message request = {0}; result == ANSWERED && recv(ends[0], &request, sizeof request, 0) > 0; request = (struct message){0}) {
        if (!answer_request(ends[0], &request, all)) break;
    }
    close(ends[0]);
    return result;
}

long bulkhead_gate_open_netlink(const struct question *question) {
    if (!question->may_wait) return MUST_WAIT;
    if (question->gate->has_machines_network) {
        struct ifaddrs *all;
        if (getifaddrs(&all) < 0) return -EPERM;
        long result = serve(question, all);
        freeifaddrs(all);
        return result;
    }
    struct sockaddr_ll index = {.sll_family = AF_PACKET, .sll_ifindex = LOOPBACK_INDEX};
    struct sockaddr_in own = internet_address(INADDR_LOOPBACK), mask = internet_address(IN_CLASSA_NET);
    struct ifaddrs address = {.ifa_name = "lo", .ifa_flags = LOOPBACK_FLAGS, .ifa_addr = (void *)&own, .ifa_netmask = (void *)&mask};
    // With 127.0.0.1 alone, glibc's AI_ADDRCONFIG would take it to have no IPv4, and refuse to look up even that.
    struct sockaddr_in next = internet_address(INADDR_LOOPBACK + 1);
    struct ifaddrs second = address;
    second.ifa_addr = (void *)&next;
    address.ifa_next = &second;
    struct ifaddrs link = {.ifa_next = &address, .ifa_name = "lo", .ifa_flags = LOOPBACK_FLAGS, .ifa_addr = (void *)&index};
    return serve(question, question->gate->network ? &link : NULL);
}

bool bulkhead_gate_is_about_netlink(const struct question *question) {
    struct stat status;
    return bulkhead_gate_stat_descriptor(question, &status) && status.st_mode == STAND_IN_MODE;
}

/// Go and iproute2 insist that `getsockname` calls it a netlink socket.
long bulkhead_gate_name_socket(const struct question *question) {
    const __u64 *arguments = question->notice.data.args;
    struct sockaddr_nl name = {.nl_family = AF_NETLINK};
    socklen_t room, size = sizeof name;
    if (!bulkhead_gate_is_about_netlink(question) || bulkhead_gate_read(question, arguments[2], &room, sizeof room) != sizeof room) return GO_AHEAD;
    long result = bulkhead_gate_write(question, arguments[1], &name, room < size ? room : size);
    return result < 0 ? result : bulkhead_gate_write(question, arguments[2], &size, sizeof size);
}

// The older way, which Java uses.

static long list_addresses(const struct question *question, uint64_t place) {
    struct ifconf list;
    if (bulkhead_gate_read(question, place, &list, sizeof list) != sizeof list) return -EFAULT;
    struct ifreq entry = {.ifr_name = "lo"};
    struct sockaddr_in own = internet_address(INADDR_LOOPBACK);
    memcpy(&entry.ifr_addr, &own, sizeof own);
    list.ifc_len = question->gate->network && (!list.ifc_buf || list.ifc_len >= (int)sizeof entry) ? sizeof entry : 0;
    long result = list.ifc_buf ? bulkhead_gate_write(question, (uintptr_t)list.ifc_buf, &entry, (size_t)list.ifc_len) : 0;
    return result < 0 ? result : bulkhead_gate_write(question, place, &list.ifc_len, sizeof list.ifc_len);
}

long bulkhead_gate_describe_interface(const struct question *question) {
    unsigned request = (unsigned)question->notice.data.args[1];
    uint64_t place = question->notice.data.args[2];
    if (question->gate->has_machines_network && request != SIOCGIFHWADDR) return GO_AHEAD;
    if (request == SIOCGIFCONF) return list_addresses(question, place);
    struct ifreq entry;
    if (bulkhead_gate_read(question, place, &entry, sizeof entry) != sizeof entry) return -EFAULT;
    bool is_loopback = request == SIOCGIFNAME ? entry.ifr_ifindex == LOOPBACK_INDEX : strncmp(entry.ifr_name, "lo", IFNAMSIZ) == 0;
    if (!question->gate->has_machines_network && !(is_loopback && question->gate->network)) return -ENODEV;
    struct sockaddr_in address = internet_address(request == SIOCGIFADDR ? INADDR_LOOPBACK : request == SIOCGIFNETMASK ? IN_CLASSA_NET : INADDR_ANY);
    switch (request) {
    case SIOCGIFNAME: strcpy(entry.ifr_name, "lo"); break;
    case SIOCGIFINDEX: entry.ifr_ifindex = LOOPBACK_INDEX; break;
    case SIOCGIFFLAGS: entry.ifr_flags = LOOPBACK_FLAGS; break;
    case SIOCGIFMTU: entry.ifr_mtu = LOOPBACK_MTU; break;
    case SIOCGIFHWADDR: entry.ifr_hwaddr = (struct sockaddr){.sa_family = is_loopback ? ARPHRD_LOOPBACK : ARPHRD_NONE}; break;
    default: memcpy(&entry.ifr_addr, &address, sizeof address);
    }
    return bulkhead_gate_write(question, place, &entry, sizeof entry);
}
