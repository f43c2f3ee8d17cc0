// Swift can't call libvips's macros, nor its functions that take a list of options.
#pragma once

#include <vips/vips.h>

/// Returns null on failure. Nothing is decoded until the image is saved.
static inline VipsImage *shim_thumbnail(const char *path, int size) {
    VipsImage *image = NULL;
    return vips_thumbnail(path, &image, size, "size", VIPS_SIZE_DOWN, "fail_on", VIPS_FAIL_ON_ERROR, NULL) ? NULL : image;
}

/// Returns 0 on success. Meanwhile it calls `report`, on any thread.
static inline int shim_save_png(VipsImage *image, const char *path, void *context,
                                void (*report)(VipsImage *, VipsProgress *, void *context)) {
    vips_image_set_progress(image, TRUE);
    g_signal_connect(image, "eval", G_CALLBACK(report), context);
    return vips_pngsave(image, path, "strip", TRUE, NULL);
}
