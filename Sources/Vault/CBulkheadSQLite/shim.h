#pragma once

#if !__has_include(<sqlite3.h>)
#error "The vault needs libsqlite3. Install libsqlite3-dev (Debian, Ubuntu) or sqlite-devel (Fedora)."
#endif
#include <sqlite3.h>
