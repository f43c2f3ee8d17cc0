// Says where an address is in this process's code. It allocates nothing, so that a signal handler can ask.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct code_place {
    /// The path of the executable or library, or null if the address is in none.
    const char *object;
    /// The address as that file has it, which is what `addr2line` takes.
    uintptr_t offset;
    const unsigned char *build_id;
    size_t build_id_bytes;
    /// As the linker has it. It is null if the file has been stripped of that function's name.
    const char *function;
};

struct code_place bulkhead_find_code(uintptr_t address);
