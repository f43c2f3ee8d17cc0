// What Swift's Glibc module lacks, and what Swift cannot do safely.
//
// The folders are system, mailbox, crash, confine, gate, fork and spawn. Each uses only those before it, and no two
// files call each other, even indirectly. Tests/EndToEnd/layers.test checks that.
//
// These headers include none that declares a type of Glibc's, such as `timespec` or `stat`. Swift would take this
// module for that type's home, and under MemberImportVisibility ask Bulkhead's users to import it.
#pragma once

#include <elf.h>

#include "confinement.h"
#include "copying.h"
#include "crash_report.h"
#include "events.h"
#include "extra_filters.h"
#include "first_path.h"
#include "mailbox.h"
#include "passing.h"
#include "spawn_confined.h"
#include "surroundings.h"
#include "system_calls.h"
#include "template.h"
#include "temporary_folder.h"
#include "watching.h"
