// Each line gets the helper's name and has its control characters escaped, as a host does for a helper of its own. So a
// helper can neither pass for the supervisor nor steer the terminal of whoever reads the journal.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "supervisor.h"

/// Returns how many bytes the character has, or 0 if they are not UTF-8.
static size_t decode(const unsigned char *bytes, size_t count, uint32_t *scalar) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = *bytes < 0x80 ? 1 : *bytes < 0xC0 ? 0 : *bytes < 0xE0 ? 2 : *bytes < 0xF0 ? 3 : *bytes < 0xF8 ? 4 : 0;
    if (length == 0 || length > count) return 0;
    *scalar = length == 1 ? *bytes : *bytes & (0x7Fu >> length);
    for (size_t index = 1; index < length; index++) {
        if ((bytes[index] & 0xC0) != 0x80) return 0;
        *scalar = *scalar << 6 | (bytes[index] & 0x3Fu);
    }
    return *scalar < least[length] || *scalar > 0x10FFFF || (*scalar >= 0xD800 && *scalar < 0xE000) ? 0 : length;
}

static bool is_control(uint32_t scalar) {
    return (scalar < 0x20 && scalar != '\t') || (scalar >= 0x7F && scalar <= 0x9F) ||
           (scalar >= 0x2028 && scalar <= 0x202E) || (scalar >= 0x2066 && scalar <= 0x2069);
}

static void log_line(struct output *output, const char *name) {
    const unsigned char *next = (const unsigned char *)output->line, *end = next + output->count;
    if (end > next && end[-1] == '\r') end--;
    char level = '6';
    if (end - next >= 3 && next[0] == '<' && next[1] >= '0' && next[1] <= '7' && next[2] == '>') {
        // The two highest levels would have the journal write to every terminal.
        level = next[1] < '2' ? '2' : (char)next[1];
        next += 3;
    }
    // The journal cuts a line of 48 KiB in two, and the second part would have no name, so a long one is cut here.
    int written = printf("<%c>[%s] ", level, name);
    while (next < end) {
        if (written > 2 * LINE_BYTES) written = printf("\n<%c>[%s] ", level, name);
        uint32_t scalar;
        size_t length = decode(next, (size_t)(end - next), &scalar);
        if (length == 1 && !is_control(scalar)) {
            // Nothing else is served meanwhile, and printf would take a second over a full pipe.
            putchar_unlocked(*next);
            written++;
        } else {
            written += length == 0          ? printf("\xEF\xBF\xBD")
                       : is_control(scalar) ? printf("\\u{%x}", scalar)
                                            : printf("%.*s", (int)length, next);
        }
        next += length ? length : 1;
    }
    putchar('\n');
    output->count = 0;
}

void output_log(struct output *output, const char *name, const char *bytes, size_t count) {
    if (count == 0 && output->count > 0) log_line(output, name);
    for (const char *byte = bytes; byte < bytes + count; byte++) {
        if (*byte == '\n' || output->count == sizeof output->line) log_line(output, name);
        if (*byte != '\n') output->line[output->count++] = *byte;
    }
    fflush(stdout);
}
