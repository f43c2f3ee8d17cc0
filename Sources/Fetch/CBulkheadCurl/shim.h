// Swift can't call libcurl's variadic functions, or zlib's macros.
#pragma once

#if !__has_include(<curl/curl.h>)
#error "bulkhead-fetch needs libcurl. Install libcurl4-openssl-dev (Debian, Ubuntu) or libcurl-devel (Fedora)."
#endif
#if !__has_include(<zlib.h>)
#error "bulkhead-fetch needs zlib. Install zlib1g-dev (Debian, Ubuntu) or zlib-devel (Fedora)."
#endif
#include <curl/curl.h>
#include <zlib.h>

static inline int bulkhead_inflate_init(z_stream *stream, int window_bits) { return inflateInit2(stream, window_bits); }

static inline CURLcode bulkhead_curl_set_number(CURL *curl, CURLoption option, long value) {
    return curl_easy_setopt(curl, option, value);
}

static inline CURLcode bulkhead_curl_set_pointer(CURL *curl, CURLoption option, const void *value) {
    return curl_easy_setopt(curl, option, value);
}

static inline CURLcode bulkhead_curl_set_receiver(CURL *curl, CURLoption option, curl_write_callback receiver) {
    return curl_easy_setopt(curl, option, receiver);
}

static inline CURLcode bulkhead_curl_set_progress(CURL *curl, curl_xferinfo_callback progress) {
    return curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, progress);
}

static inline CURLcode bulkhead_curl_get(CURL *curl, CURLINFO fact, void *value) {
    return curl_easy_getinfo(curl, fact, value);
}
