// What a template's set-up has left behind, that its forks would otherwise share.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/// The files that the set-up has left open. Each fork opens them again, so that no two share an offset, a flag or a lock.
struct open_files {
    struct open_file {
        int descriptor, flags;
        bool closes_on_exec;
        off_t offset;
    } *files;
    size_t count;
};

bool bulkhead_has_other_threads(void);

/// Returns null and fills `open`, unless something is left that forks could write for each other. Then it says what.
/// `own` is a descriptor of the template's own.
const char *bulkhead_review_leftovers(struct open_files *open, int own);

/// For a fork. Returns -1 and sets errno on failure.
int bulkhead_reopen_files(const struct open_files *open);
