#define _GNU_SOURCE
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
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
    return (struct request){-1, -1, -1, -1, -1, -1, .limits = options->plan.limits, .stamp = "-"};
}

void request_close(struct request *request) {
    int *const all[] = {
        &request->socket, &request->broker, &request->client_description, &request->variables, &request->signers, &request->names,
    };
    for (size_t index = 0; index < sizeof all / sizeof *all; index++) bulkhead_close(all[index]);
    while (request->chosen_count > 0) close(request->chosen[--request->chosen_count].file);
}

size_t read_sealed(int file, char *text, size_t size) {
    ssize_t count = bulkhead_is_sealed(file) ? pread(file, text, size - 1, 0) : 0;
    text[count < 0 ? 0 : count] = 0;
    return count < 0 ? 0 : (size_t)count;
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
    case 'n': return &request->names;
    case 'f':
    case 'w':
        if (request->chosen_count == bulkhead_most_chosen) return NULL;
        request->chosen[request->chosen_count] = (struct chosen){-1, role == 'w', NULL};
        return &request->chosen[request->chosen_count++].file;
    default: return NULL;
    }
}

/// Gives each chosen path its name. Returns false if the unit doesn't allow one of them.
static bool name_chosen_paths(struct request *request, const struct options *options) {
    char names[1024], *rest = names;
    read_sealed(request->names, names, sizeof names);
    for (struct chosen *chosen = request->chosen; chosen < request->chosen + request->chosen_count; chosen++) {
        const char *name = strsep(&rest, "\n");
        struct stat status;
        if (!name || fstat(chosen->file, &status) < 0) return false;
        const char *kind = S_ISDIR(status.st_mode) ? "folder:" : S_ISREG(status.st_mode) ? "file:" : "other:";
        for (bulkhead_strings choice = options->choices; *choice; choice++) {
            if (strncmp(*choice, kind, strlen(kind)) != 0 || (chosen->is_writable && !strstr(*choice, ":write:"))) continue;
            const char *allowed = strrchr(*choice, ':') + 1;
            if (strcmp(allowed, name) == 0) chosen->name = allowed;
        }
        if (!chosen->name) return false;
    }
    return true;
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
    } else if (request->wants_template && (!options->most_forks || request->client_description >= 0)) {
        refuse(report, "permission", "It allows no such template.");
    } else if (!name_chosen_paths(request, options)) {
        refuse(report, "permission", "It allows no such chosen file or folder.");
    } else {
        return REQUEST_READ;
    }
    return REQUEST_REFUSED;
}
