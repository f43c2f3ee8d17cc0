#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "passing.h"
#include "supervisor.h"
#include "system_calls.h"

bool tighten_limits(struct bulkhead_resource_limits *limits, const char *text) {
    uint64_t *const fields[] = {
        &limits->memory_bytes, &limits->processor_seconds, &limits->open_files, &limits->file_bytes, &limits->threads,
        &limits->processes, &limits->temporary_bytes,
    };
    for (size_t index = 0; index < sizeof fields / sizeof *fields; index++) {
        char *end;
        if ((index > 0 && *text++ != ',') || *text < '0' || *text > '9') return false;
        uint64_t value = strtoumax(text, &end, 10);
        if (value > INT64_MAX) return false;
        if (value && (!*fields[index] || value < *fields[index])) *fields[index] = value;
        text = end;
    }
    return !*text;
}

struct request request_empty(const struct options *options) {
    return (struct request){-1, -1, -1, -1, -1, -1, false, options->plan.limits, "-", false};
}

void request_close(struct request *request) {
    int *const all[] = {
        &request->socket, &request->broker, &request->client_description, &request->variables, &request->folder, &request->signers,
    };
    for (size_t index = 0; index < sizeof all / sizeof *all; index++) bulkhead_close(all[index]);
}

bool is_unix_stream(int descriptor) {
    int domain = 0, type = 0;
    socklen_t size = sizeof(int);
    getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &domain, &size);
    getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &size);
    return domain == AF_UNIX && type == SOCK_STREAM;
}

static int *place_for(struct request *request, char role) {
    switch (role) {
    case 't':
    case 's': return &request->socket;
    case 'b': return &request->broker;
    case 'r': return &request->client_description;
    case 'e': return &request->variables;
    case 'v': return &request->signers;
    case 'f':
    case 'w': return &request->folder;
    default: return NULL;
    }
}

enum request_state request_read(struct request *request, int control, const struct options *options,
                                struct report *report) {
    char text[384] = {0}, confinement[64] = {0}, limits[160] = {0}, roles[bulkhead_most_descriptors + 1] = {0};
    int descriptors[bulkhead_most_descriptors];
    struct bulkhead_extras extras;
    long count = bulkhead_receive(control, text, sizeof text - 1, descriptors, &extras, -1);
    if (count <= 0) return count < 0 && errno == EAGAIN ? REQUEST_NOT_YET : REQUEST_HUNG_UP;
    int version = bulkhead_unit_version;
    bool is_whole = sscanf(text, "bulkhead %9d %63s %159s %63s %16s", &version, confinement, limits, request->stamp, roles) == 5;
    // A descriptor whose role is from a later version is left out.
    for (size_t index = 0; index < extras.descriptor_count; index++) {
        int *place = place_for(request, roles[index]);
        if (place && *place < 0) *place = descriptors[index]; else close(descriptors[index]);
    }
    request->folder_is_writable = strchr(roles, 'w') != NULL;
    request->wants_template = strchr(roles, 't') != NULL;

    if (version != bulkhead_unit_version) {
        refuse(report, "launch", "The host makes requests of version %d, and the unit takes version %d. Build the host and "
               "install the unit with one release of Bulkhead, and restart the host.", version, bulkhead_unit_version);
    } else if (!is_whole || !is_unix_stream(request->socket) || !tighten_limits(&request->limits, limits)) {
        refuse(report, "launch", "It can't read the host's request.");
    } else if (strcmp(confinement, options->confinement) != 0) {
        refuse(report, "launch",
               "It was written from another definition of the extension point than the host's. If the unit has been upgraded, "
               "restart the host. Otherwise run `bulkhead install` again or, for a separate extension, `bulkhead add --units`.");
    } else if (request->wants_template && (!options->most_forks || request->folder >= 0 || request->client_description >= 0)) {
        refuse(report, "permission", "It allows no such template.");
    } else if (request->folder >= 0 &&
               !(request->folder_is_writable ? options->may_write_chosen_folder : options->may_choose_folder)) {
        refuse(report, "permission", "It allows no such chosen folder.");
    } else {
        return REQUEST_READ;
    }
    return REQUEST_REFUSED;
}
