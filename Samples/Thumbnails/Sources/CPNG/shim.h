// libpng reports an error by longjmp, which must not cross a Swift frame. Each function here catches it, and returns
// false with the reason in `error`.
#pragma once

#if !__has_include(<png.h>)
#error "This sample needs libpng. Install libpng-dev (Debian, Ubuntu) or libpng-devel (Fedora)."
#endif
#include <errno.h>
#include <png.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct image_codec {
    png_structp png;
    png_infop info;
    int input;
    bool has_colour;
    char *output;
    size_t output_size;
    char error[200];
};

static inline const char *image_error(const struct image_codec *codec) { return codec->error; }

static inline void image_on_error(png_structp png, png_const_charp message) {
    struct image_codec *codec = png_get_error_ptr(png);
    snprintf(codec->error, sizeof codec->error, "%s", message);
    png_longjmp(png, 1);
}

static inline void image_on_warning(png_structp png, png_const_charp message) { (void)png, (void)message; }

static inline void image_on_read(png_structp png, png_bytep bytes, size_t count) {
    struct image_codec *codec = png_get_io_ptr(png);
    while (count > 0) {
        ssize_t length = read(codec->input, bytes, count);
        if (length <= 0) png_error(png, length == 0 ? "the file ends early" : strerror(errno));
        bytes += length;
        count -= (size_t)length;
    }
}

/// Reads the header, and arranges for rows to come as 8-bit RGBA.
static inline bool image_open(struct image_codec *codec) {
    codec->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, codec, image_on_error, image_on_warning);
    codec->info = png_create_info_struct(codec->png);
    if (!codec->info) abort();
    if (setjmp(png_jmpbuf(codec->png))) return false;
    png_set_read_fn(codec->png, codec, image_on_read);
    png_read_info(codec->png, codec->info);
    codec->has_colour = png_get_color_type(codec->png, codec->info) & PNG_COLOR_MASK_COLOR;
    png_set_expand(codec->png);
    png_set_scale_16(codec->png);
    png_set_gray_to_rgb(codec->png);
    png_set_add_alpha(codec->png, 0xFF, PNG_FILLER_AFTER);
    png_read_update_info(codec->png, codec->info);
    return true;
}

static inline bool image_read_row(struct image_codec *codec, unsigned char *row) {
    if (setjmp(png_jmpbuf(codec->png))) return false;
    png_read_row(codec->png, row, NULL);
    return true;
}

static inline bool image_read_end(struct image_codec *codec) {
    if (setjmp(png_jmpbuf(codec->png))) return false;
    png_read_end(codec->png, NULL);
    return true;
}

/// The samples keep the input's colour space, so the output has to name the same one.
static inline void image_copy_colour_space(const struct image_codec *from, png_structp png, png_infop info) {
    int intent, compression;
    png_fixed_point gamma, c[8];
    png_charp name;
    png_bytep profile;
    png_uint_32 size;
    if (png_get_sRGB(from->png, from->info, &intent)) return png_set_sRGB(png, info, intent);
    if (png_get_gAMA_fixed(from->png, from->info, &gamma)) png_set_gAMA_fixed(png, info, gamma);
    if (png_get_cHRM_fixed(from->png, from->info, c, c + 1, c + 2, c + 3, c + 4, c + 5, c + 6, c + 7)) {
        png_set_cHRM_fixed(png, info, c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7]);
    }
    if (from->has_colour && png_get_iCCP(from->png, from->info, &name, &compression, &profile, &size)) {
        png_set_iCCP(png, info, name, compression, profile, size);
    }
}

static inline bool image_write_to(
    png_structp png, png_infop info, struct image_codec *codec, const unsigned char *rgba, int width, int height) {
    if (setjmp(png_jmpbuf(png))) return false;
    png_set_benign_errors(png, 1);
    png_set_IHDR(png, info, (png_uint_32)width, (png_uint_32)height, 8, PNG_COLOR_TYPE_RGBA, 0, 0, 0);
    image_copy_colour_space(codec, png, info);
    png_write_info(png, info);
    for (int y = 0; y < height; y++) png_write_row(png, rgba + 4 * (size_t)width * (size_t)y);
    png_write_end(png, NULL);
    return true;
}

/// Encodes pixels into `output`.
static inline bool image_write(struct image_codec *codec, const unsigned char *rgba, int width, int height) {
    FILE *stream = open_memstream(&codec->output, &codec->output_size);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, codec, image_on_error, image_on_warning);
    png_infop info = png_create_info_struct(png);
    if (!stream || !info) abort();
    png_init_io(png, stream);
    bool succeeded = image_write_to(png, info, codec, rgba, width, height);
    png_destroy_write_struct(&png, &info);
    fclose(stream);
    return succeeded;
}

static inline void image_close(struct image_codec *codec) {
    png_destroy_read_struct(&codec->png, &codec->info, NULL);
    free(codec->output);
}
