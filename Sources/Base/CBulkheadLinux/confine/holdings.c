#define _GNU_SOURCE
#include "holdings.h"

#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>

int bulkhead_holdings_add(struct holdings *holdings, const char *path, const char *temporary_path, const struct stat *status, bool is_fenced) {
    struct statfs system;
    struct writable_path *entry = malloc(sizeof *entry + strlen(path) + 1);
    if (!entry) return -1;
    *entry = (struct writable_path){
        .next = holdings->writable_paths,
        .device = status->st_dev,
        .inode = status->st_ino,
        .temporary_path = temporary_path ? strdup(temporary_path) : NULL,
        .is_fenced = is_fenced,
        .is_in_memory = temporary_path && statfs(temporary_path, &system) == 0 && system.f_type == TMPFS_MAGIC,
        .is_in_place = temporary_path && strcmp(path, temporary_path) == 0,
    };
    strcpy(entry->path, path);
    holdings->writable_paths = entry;
    return temporary_path && !entry->temporary_path ? -1 : 0;
}

bool bulkhead_may_write_granted(const struct holdings *holdings) {
    const struct writable_path *entry = holdings->writable_paths;
    while (entry && entry->temporary_path) entry = entry->next;
    return entry;
}

void bulkhead_holdings_free(struct holdings *holdings) {
    for (struct writable_path *entry = holdings->writable_paths, *next; entry; entry = next) {
        next = entry->next;
        free(entry->temporary_path);
        free(entry);
    }
    for (size_t index = 0; index < holdings->socket_count; index++) free(holdings->sockets[index]);
    free(holdings->sockets);
    *holdings = (struct holdings){0};
}

int bulkhead_holdings_add_socket(struct holdings *holdings, const char *path) {
    char **sockets = realloc(holdings->sockets, (holdings->socket_count + 1) * sizeof *sockets);
    if (!sockets) return -1;
    holdings->sockets = sockets;
    return (sockets[holdings->socket_count++] = strdup(path)) ? 0 : -1;
}

int bulkhead_holdings_copy_granted(struct holdings *copy, const struct holdings *holdings) {
    *copy = (struct holdings){0};
    for (const struct writable_path *entry = holdings->writable_paths; entry; entry = entry->next) {
        const struct stat status = {.st_dev = entry->device, .st_ino = entry->inode};
        if (!entry->temporary_path && bulkhead_holdings_add(copy, entry->path, NULL, &status, entry->is_fenced) < 0) return -1;
    }
    for (size_t index = 0; index < holdings->socket_count; index++) {
        if (bulkhead_holdings_add_socket(copy, holdings->sockets[index]) < 0) return -1;
    }
    return 0;
}
