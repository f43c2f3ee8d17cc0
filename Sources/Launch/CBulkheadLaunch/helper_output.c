#include "helper_output.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "system_calls.h"

enum {
    /// The journal cuts a line of 48 KiB in two, and the second part would lack the helper's name.
    LONGEST_PIECE = 32 << 10,
    /// A line that is longer than this is relayed without waiting for its end.
    LONGEST_UNFINISHED_LINE = 8 << 10,
    LONGEST_CHARACTER = 4,
};

bool bulkhead_output_read(struct bulkhead_output *output, int pipe, size_t most) {
    if (output->relayed > bulkhead_tail_bytes) {
        size_t dropped = output->relayed - bulkhead_tail_bytes;
        output->count -= dropped;
        output->relayed -= dropped;
        memmove(output->bytes, output->bytes + dropped, output->count);
    }
    output->bytes = realloc(output->bytes, output->count + most);
    if (!output->bytes) abort();
    ssize_t count = read(pipe, output->bytes + output->count, most);
    if (count > 0) output->count += (size_t)count;
    return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

void bulkhead_output_read_rest(struct bulkhead_output *output, int pipe) {
    long unread = bulkhead_unread_bytes(pipe);
    if (unread > 0) bulkhead_output_read(output, pipe, (size_t)unread);
}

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

/// Appends the character at `bytes` to `text` in a form that can't steer a terminal. Returns how many bytes it had.
static size_t escape(const unsigned char *bytes, size_t count, char *text, size_t *written) {
    uint32_t scalar;
    size_t length = decode(bytes, count, &scalar);
    if (length == 0 || is_control(scalar)) {
        *written += (size_t)(length ? sprintf(text + *written, "\\u{%x}", scalar) : sprintf(text + *written, "\xEF\xBF\xBD"));
    } else {
        memcpy(text + *written, bytes, length);
        *written += length;
    }
    return length ? length : 1;
}

void bulkhead_output_relay(struct bulkhead_output *output, bool is_last, void (*take)(int, const char *, void *), void *context) {
    char text[LONGEST_PIECE + sizeof "\\u{2069}"];
    while (output->relayed < output->count) {
        const unsigned char *bytes = (const unsigned char *)output->bytes;
        const unsigned char *next = bytes + output->relayed, *last = bytes + output->count;
        const unsigned char *feed = memchr(next, '\n', (size_t)(last - next)), *end = feed ? feed : last;
        bool is_whole = feed || is_last;
        if (!is_whole && end - next <= LONGEST_UNFINISHED_LINE) return;
        if (is_whole && end > next && end[-1] == '\r') end--;
        if (!output->is_within_line) {
            bool has_level = end - next >= 3 && next[0] == '<' && next[1] >= '0' && next[1] <= '7' && next[2] == '>';
            // The two highest levels would have the journal write to every terminal.
            output->level = !has_level ? 0 : next[1] < '2' ? 2 : next[1] - '0';
            if (has_level) next += 3;
        }
        // The last bytes of an unfinished line wait for the next read, since they may be part of a character.
        const unsigned char *stop = is_whole ? end : end - LONGEST_CHARACTER;
        size_t written = 0;
        while (next < stop && written < LONGEST_PIECE) next += escape(next, (size_t)(end - next), text, &written);
        text[written] = 0;
        take(output->level, text, context);
        output->is_within_line = !is_whole || next < end;
        output->relayed = (size_t)((output->is_within_line ? next : feed ? feed + 1 : last) - bytes);
    }
}
