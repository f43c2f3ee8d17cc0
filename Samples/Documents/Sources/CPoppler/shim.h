#pragma once

#if !__has_include(<poppler.h>)
#error "This sample needs poppler. Install libpoppler-glib-dev (Debian, Ubuntu) or poppler-glib-devel (Fedora)."
#endif
#include <poppler.h>
