#pragma once

#if !__has_include(<protobuf-c/protobuf-c.h>)
#error "Bulkhead's tests need libprotobuf-c. Install libprotobuf-c-dev (Debian, Ubuntu) or protobuf-c-devel (Fedora)."
#endif
#include <protobuf-c/protobuf-c.h>
