#!/bin/bash
# direct.sh LAYERS: the sandbox table, forks and a crash, for a machine or a container that has no systemd.
# Its helpers must have those layers. `Scripts/packages.sh` has `stage_fixtures`, which makes what this runs.
set -euo pipefail
layers=$1
# shellcheck source=Tests/EndToEnd/checks.sh
source "$(dirname "$0")/../checks.sh"

app=$root/.build/app
host() { timeout 600 "$app/BulkheadProbeHost" "$@"; }
compare() {
    awk -v "level=$1" -v "user=$EUID" -v in_system_unit=0 -v "in_container=$([[ ! -e /.dockerenv ]] || echo 1)" \
        -f "$root/Tests/EndToEnd/sandbox/compare.awk" "$root/docs/security.md" control results
}
holds() {
    host puppet "layers=$1" "table=$1" >results 2>warnings
    cat warnings results >log
    logged "^layers: $2$" && compare "$1" >log
}

before_finish() { rm -rf /tmp/bulkhead-puppet; }
coproc victim { exec "$app/BulkheadPuppet" victim; }
read -r PUPPET_TARGETS <&"${victim[0]}"
export PUPPET_TARGETS
host puppet table=unconfined >control
check "an unconfined helper can do all that the machine allows" holds unconfined none
sed -n 's/^note: /     /p' log
for level in enhanced standard enhanced-fork standard-fork; do check "the table holds: $level" holds $level "$layers"; done
check "and the comparison would notice another level's results" refuses '^Run a program: allowed' compare enhanced

check "forks share one set-up" says '^1 set-ups$' host forks tokens
check "a fork has threads and the main actor" says '^4$' host forks threads
check "its crash is reported" says '^helperExited.*SIG' host forks crash threads
check "and the next call is answered" logged '^4$'
check "a fork has its own limits" says 'CPU limit of 1 s' host forks exhaust=processor
check "a fork calls another point" says '^2$' host forks run=relay
check "forks share no files" says '^0$' host forks 'run=touch a /tmp/a /dev/shm/a' 'run-anew=ls . .. /tmp/a /dev/shm/a | grep -c a$'
check "a helper's last words are in the error" says 'Fatal error: boom' host enhanced crash=boom resource
check "and it is replaced" logged '^Hello from a resource$'
