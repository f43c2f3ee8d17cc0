// The rows of the sandbox table in docs/security.md.
#pragma once

#include <bulkhead_helper.h>

/// Replies with each attempt's `errno`, or 0, from a static initializer, the main thread and a worker.
void report_attempts(bulkhead_call *call);
