#define _GNU_SOURCE
#include "symbols.h"

#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "first_path.h"

enum { MOST_OBJECTS = 32 };

/// A file that has been mapped for its symbols, or null bytes if it could not be.
static struct image {
    const char *path, *bytes;
    size_t count;
} images[MOST_OBJECTS];

static const struct image *image_of(const char *path) {
    struct image *image = images;
    while (image < images + MOST_OBJECTS - 1 && image->path && image->path != path) image++;
    if (image->path == path) return image;
    *image = (struct image){.path = path};
    // The executable may have been replaced at its path.
    int file = open(path == bulkhead_first_path() ? "/proc/self/exe" : path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (file < 0) return image;
    void *bytes = fstat(file, &status) < 0 ? MAP_FAILED : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes != MAP_FAILED) *image = (struct image){path, bytes, (size_t)status.st_size};
    return image;
}

static const void *part_of(const struct image *image, size_t offset, size_t count) {
    return image->bytes && offset <= image->count && count <= image->count - offset ? image->bytes + offset : NULL;
}

/// `dladdr` knows only the functions that a file exports, and so none of an executable's.
static const char *function_at(const struct image *image, uintptr_t offset) {
    const ElfW(Ehdr) *header = part_of(image, 0, sizeof *header);
    const ElfW(Shdr) *sections = header ? part_of(image, header->e_shoff, header->e_shnum * sizeof *sections) : NULL;
    for (const ElfW(Shdr) *table = sections; sections && table < sections + header->e_shnum; table++) {
        if ((table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) || table->sh_link >= header->e_shnum) continue;
        const ElfW(Sym) *symbols = part_of(image, table->sh_offset, table->sh_size);
        for (const ElfW(Sym) *symbol = symbols; symbols && symbol < symbols + table->sh_size / sizeof *symbol; symbol++) {
            if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || offset - symbol->st_value >= symbol->st_size) continue;
            return part_of(image, sections[table->sh_link].sh_offset + symbol->st_name, 1);
        }
    }
    return NULL;
}

static void find_build_id(struct code_place *place, const unsigned char *notes, size_t count, size_t alignment) {
    const size_t padding = alignment == 8 ? 7 : 3;
    for (size_t offset = 0; offset + sizeof(ElfW(Nhdr)) <= count;) {
        const ElfW(Nhdr) *note = (const void *)(notes + offset);
        size_t contents = (offset + sizeof *note + note->n_namesz + padding) & ~padding;
        offset = (contents + note->n_descsz + padding) & ~padding;
        if (offset > count || note->n_type != NT_GNU_BUILD_ID || strcmp((const char *)(note + 1), "GNU") != 0) continue;
        place->build_id = notes + contents;
        place->build_id_bytes = note->n_descsz;
    }
}

static int look_in(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    struct code_place *place = context;
    const ElfW(Phdr) *first = object->dlpi_phdr, *end = first + object->dlpi_phnum;
    bool is_here = false;
    for (const ElfW(Phdr) *segment = first; segment < end; segment++) {
        is_here |= segment->p_type == PT_LOAD && place->offset - object->dlpi_addr - segment->p_vaddr < segment->p_memsz;
    }
    if (!is_here) return 0;
    place->object = *object->dlpi_name ? object->dlpi_name : bulkhead_first_path();
    place->offset -= object->dlpi_addr;
    for (const ElfW(Phdr) *segment = first; segment < end; segment++) {
        if (segment->p_type != PT_NOTE) continue;
        find_build_id(place, (const void *)(object->dlpi_addr + segment->p_vaddr), segment->p_memsz, segment->p_align);
    }
    return 1;
}

struct code_place bulkhead_find_code(uintptr_t address) {
    struct code_place place = {.offset = address};
    if (dl_iterate_phdr(look_in, &place)) place.function = function_at(image_of(place.object), place.offset);
    return place;
}
