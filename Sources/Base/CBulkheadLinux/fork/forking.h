// The launcher's hold on a template, as the rest of a launch sees it.
#pragma once

#include "../gate/gate.h"
#include "template.h"

/// For a template that has been started with these layers. It has `gate` answer for the forks too. Returns false if
/// there is no memory.
bool bulkhead_template_share_gate(struct bulkhead_template *template, struct gate *gate, unsigned layers);

/// `bulkhead_reap`, for a fork.
bool bulkhead_reap_fork(const struct bulkhead_spawn_result *fork, struct bulkhead_usage *usage, bool *signalled, int *value);
