#pragma once

#if !__has_include(<archive.h>)
#error "This sample needs libarchive. Install libarchive-dev (Debian, Ubuntu) or libarchive-devel (Fedora)."
#endif
#include <archive.h>
#include <archive_entry.h>
