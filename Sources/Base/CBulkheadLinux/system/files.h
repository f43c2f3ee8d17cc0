// Small operations on files and descriptors, which several parts of a launch need.
#pragma once

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/// Opens a folder to list it, without following a link. Returns null on failure.
DIR *bulkhead_open_folder(int parent, const char *name);

/// Reads the start of a file as text. Returns whether there was any.
bool bulkhead_read_start(int folder, const char *path, char *text, size_t size);

/// A path by which this thread can name one of its descriptors.
struct descriptor_path {
    char text[48];
};

struct descriptor_path bulkhead_path_of(int descriptor);

/// The path that the kernel has for an open file. Returns false if there is none, or it is too long.
bool bulkhead_name_of(int file, char name[PATH_MAX]);

// A new process may call these three before it execs, since they allocate nothing.

/// Lowers one of the caller's resource limits, and never raises it. Returns -1 on failure.
int bulkhead_lower_limit(int resource, uint64_t soft, uint64_t hard);

/// Returns -1 on failure.
long bulkhead_write_file(int folder, const char *path, const char *text);

/// Closes every other descriptor. Any of these may be -1.
void bulkhead_close_all_but(const int *kept, size_t count);
