#pragma once

#if !__has_include(<openssl/evp.h>)
#error "The vault needs libcrypto. Install libssl-dev (Debian, Ubuntu) or openssl-devel (Fedora)."
#endif
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/x509.h>

/// Swift can't call a variadic function.
static inline EVP_PKEY *bulkhead_p256_generate(void) { return EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256"); }
