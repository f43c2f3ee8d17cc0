// A gate is freed by the last thread or fork that uses it.
#include <stdlib.h>
#include <unistd.h>

#include "cause.h"
#include "gate.h"

void bulkhead_arrivals_release(struct fork_arrivals *arrivals) {
    if (arrivals && atomic_fetch_sub(&arrivals->owners, 1) == 1) free(arrivals);
}

void bulkhead_gate_close_descriptors(const struct gate *gate) {
    if (gate->listener >= 0 && !gate->template) close(gate->listener);
    if (gate->channel >= 0) close(gate->channel);
    if (gate->watch.lifeline >= 0) close(gate->watch.lifeline);
    if (gate->memory >= 0) close(gate->memory);
}

void bulkhead_gate_release(struct gate *gate) {
    bulkhead_gate_close_descriptors(gate);
    bulkhead_gate_forget_made_files(gate);
    bulkhead_gate_forget_sockets(gate);
    bulkhead_holdings_free(&gate->holdings);
    bulkhead_cause_release(gate->cause);
    bulkhead_arrivals_release(gate->arrivals);
}

void bulkhead_gate_leave(struct gate *gate) {
    if (atomic_fetch_sub(&gate->threads, 1) > 1) return;
    bulkhead_gate_release(gate);
    if (gate->template) bulkhead_gate_leave(gate->template);
    free(gate);
}
