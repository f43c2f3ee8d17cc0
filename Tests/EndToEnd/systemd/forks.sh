#!/bin/bash
# Forks, launched directly and then under the manager that the argument names.
set -euo pipefail
scope=$1
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/support.sh"

cp "$root/.build/debug/BulkheadLesserKernel" lesser
forks() { host forks "$@"; }
lesser() { ./lesser "${@:1:$#-1}" -- app/BulkheadProbeHost forks "${!#}"; }
# Prints the IDs of this script's helpers, and of their programs that are called by the argument.
helpers() { grep -lsxE "BulkheadWorkHel|$1" /proc/[0-9]*/comm || true; }

both_launchers_can() {
    check "$1: calls share one set-up" says '^1 set-ups$' forks tokens
    check "$1: a fork has threads and the main actor" says '^4$' forks threads
    check "$1: a crash is reported" says '^helperExited.*SIG' forks crash threads
    check "$1: and the next call is answered" logged '^4$'
    check "$1: a fork has its own limits" says 'CPU limit of 1 s' forks exhaust=processor
    check "$1: a fork calls another point" says '^2$' forks run=relay
    check "$1: forks share no files" says '^0$' forks 'run=touch a /tmp/a /dev/shm/a' 'run-anew=ls . .. /tmp/a /dev/shm/a | grep -c a$'
    check "$1: tighter limits bring a new template" says '^2 templates$' forks run=true tighten 'run-anew=ulimit -n' set-ups
    check "$1: and hold" logged '^50$'
    check "$1: stopping ends the templates" says '^0 processes$' forks tokens run=true stop
    # shellcheck disable=SC2016
    app/BulkheadProbeHost forks 'run=cp /bin/sleep lingerer; setsid ./lingerer 600 >&- 2>&- & kill -9 $PPID' pause >log 2>&1 < <(sleep 100) &
    local victim=$!
    has_lingerer() { grep -qsx lingerer /proc/[0-9]*/comm; }
    check "$1: a fork leaves a program running" eventually has_lingerer
    kill -9 $victim
    wait $victim 2>/dev/null || true
    check "$1: nothing outlives a host that is killed" eventually prints_nothing helpers lingerer
}

both_launchers_can direct
BULKHEAD_SANDBOX=no-namespaces both_launchers_can "no namespaces"
check "without Landlock, each helper is executed" says '^5 set-ups$' lesser no-landlock tokens
check "with a warning" logged 'is executed each time.*no Landlock'
check "and so it is with no gate" says '^5 set-ups$' lesser listener tokens
if [[ $scope == --user ]]; then
    mkdir "$HOME/granted" "$HOME/new"
    touch "$HOME/new/fresh"
    check "a replaced grant brings a new template" says '^fresh$' \
        forks run=true "shell=sleep 0.3; mv -T $HOME/new $HOME/granted; sleep 1" "run-anew=ls $HOME/granted"
fi

bulkhead install "$scope" app/BulkheadProbeHost &>/dev/null
export BULKHEAD_LAUNCH=systemd
both_launchers_can unit
check "a unit is started once for all its forks" says '^1$' \
    forks tokens "shell=systemctl $scope list-units --plain --no-legend --state running 'bulkhead.forked-call.*.service' | wc -l"
forks 'log=from a fork' >log
is_logged() { journalctl -o cat -t BulkheadWorkHelper | grep "$1" >/dev/null; }
check "a fork's output is in the journal" eventually is_logged 'from a fork'
check "stopping the unit fails its forks, and the next call starts another" says '^again$' \
    forks run=true "shell=systemctl $scope stop 'bulkhead.forked-client.*.service'" run=true 'run=echo again'
check "which their client hears of" logged '^helperExited.*template'
drop_in bulkhead.forked-call.BulkheadWorkHelper@.service SystemCallFilter=~landlock_create_ruleset Environment=BULKHEAD_SANDBOX=allow-seccomp-only
check "a unit with no Landlock executes each helper" says '^5 set-ups$' forks tokens
check "no unit is left" eventually no_helper_runs
check "and none has failed" nothing_has_failed
