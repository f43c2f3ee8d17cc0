// A helper that crashes writes a report to its standard error before it dies. docs/debugging.md shows one.
#pragma once

/// A launcher sets this to have the report.
#define BULKHEAD_CRASH_VARIABLE "BULKHEAD_CRASH_REPORT"

/// How the report's first line starts, after its log level.
#define BULKHEAD_CRASH_HEADING "Crashed with "

/// A line of the report, if the crashing thread's last error was that.
#define BULKHEAD_CRASH_NO_MEMORY "Its last error was: Cannot allocate memory"

/// The third argument of the one `prctl(PR_SET_DUMPABLE, 0)` that a sandbox allows. A program that made itself
/// undumpable and went on running would shut out its gate.
enum { bulkhead_dying = 0x7B1F0000 };

/// A crash is reported through a spare copy of standard error. A template closes its own, and each fork makes another.
void bulkhead_drop_spare_for_crash(void);
void bulkhead_keep_spare_for_crash(void);

/// Gives the calling thread, for as long as the process lives, a stack on which to report that its own has overflowed.
void bulkhead_prepare_thread_for_crash(void);
