#!/bin/bash
# For a machine that has been booted with cgroup_disable=memory, under the manager that the argument names.
set -euo pipefail
scope=$1
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/support.sh"

check "doctor names the cause" says '^absent +memory controller .*cgroup_enable=memory' bulkhead doctor
check "no scope is asked for, and so none is waited for" scopes_are 0 app/BulkheadProbeHost
check "the helper has the other layers" logged '^layers: seccomp, landlock, namespaces$'
