// A template is a confined helper that sets itself up once, and then makes a fork of itself each time that its launcher
// asks. It is the keeper of its forks, and it never sees what they are sent. docs/architecture.md describes the whole.
#pragma once

#include <stdbool.h>

#include "spawn_confined.h"

#pragma clang assume_nonnull begin

/// A launcher sets this variable to the version of the messages in fork/messages.h.
#define BULKHEAD_TEMPLATE_VARIABLE "BULKHEAD_TEMPLATE"
#define BULKHEAD_TEMPLATE_VERSION "1"

/// A template's first words are a line that is one of these. The last is followed by a reason.
#define BULKHEAD_TEMPLATE_READY "ready"
#define BULKHEAD_TEMPLATE_HAS_THREADS "threads"
#define BULKHEAD_TEMPLATE_UNFIT "unfit "

// The launcher's side.

/// Why this confinement can't keep forks apart, or null if it can.
const char *_Nullable bulkhead_why_no_forks(const struct bulkhead_confinement *confinement);

/// Makes what a launch of a template needs, and sets the request's descriptors 3 and 4, which the caller closes. `folder`
/// is the template's temporary folder, if it has one. Returns null and sets errno on failure.
struct bulkhead_template *_Nullable bulkhead_template_make(struct bulkhead_spawn_request *request, const char *_Nullable folder);
void bulkhead_template_free(struct bulkhead_template *_Nullable source);

/// The socket on which its first words come. It is borrowed.
int bulkhead_template_channel(const struct bulkhead_template *source);

/// These are borrowed. The broker may be -1.
struct bulkhead_fork_inputs {
    int printed, errors, socket, broker;
};

/// Has a template that is ready make a fork. Any thread may call it. `folder` gets the path of the fork's temporary folder
/// or null, which the caller removes and frees whatever the result.
struct bulkhead_spawn_result bulkhead_fork(struct bulkhead_template *source, struct bulkhead_fork_inputs inputs,
                                           char *_Nullable *_Nonnull folder);

// The template's side.

/// Whether the launcher wants this process to be a template. It removes the variable, which no program is to see.
bool bulkhead_take_template_request(void);

/// For a template that has finished its set-up. It returns only in a fork, which is then confined and has the descriptors
/// and variables of an ordinary helper.
void bulkhead_serve_forks(void);

#pragma clang assume_nonnull end
