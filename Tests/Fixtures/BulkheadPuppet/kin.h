// The rows of the table for forks in docs/security.md.
#pragma once

#include <bulkhead_helper.h>

/// Sets up what a sibling's attempts aim at, and replies with a description of that.
void be_sibling(bulkhead_call *call);

/// Takes that description, and replies as `report_attempts` does.
void report_attempts_on_kin(bulkhead_call *call);
