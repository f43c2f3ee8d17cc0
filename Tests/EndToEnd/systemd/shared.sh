#!/bin/bash
# One helper for all hosts.
set -euo pipefail
scope=--system
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/support.sh"

unit=bulkhead.shared.BulkheadSharedHelper
crash_count=100 call_count=1000 patience=4
is_thorough || crash_count=3 call_count=6 patience=20
configure() {
    manager stop "$unit.service" 2>/dev/null
    drop_in "$unit.service" "$@"
}
journal_has_each_call_once() { [[ $(journalctl -o cat -t BulkheadSharedHelper | sed -n 's/^.BulkheadSharedHelper [0-9]*. call //p' | sort -n) == "$(seq "$call_count")" ]]; }
starts() { journalctl -o cat -u "$unit.service" | grep -c '^Started'; }

# shellcheck disable=SC2016
odd='/srv/a b: 50% of $HOME; %h'
mkdir -p "$odd" && echo text >"$odd/file"
bulkhead install --system app/BulkheadProbeHost &>/dev/null
configure Environment=BULKHEAD_SERVICE_IDLE_MS=600000

check "the first host starts it" says '^1$' host shared count=a
check "the next host shares it" says '^2$' host shared count=a
check "a path with odd characters stayed text" says '^0$' host shared "attempt={\"read\":{\"_0\":\"$odd/file\"}}"

# The old file's mode closes it, so only a new one can be read.
rm -r "$odd" && install -m 0 /dev/null "$odd" && manager stop "$unit.service" 2>/dev/null
export odd
# shellcheck disable=SC2016
for change in 'mv new "$odd"' 'mv "$odd" "$odd~" && mv new "$odd"'; do
    cd /srv && chmod 0 "$odd" && touch new && cd "$scratch"
    check "a granted file is read afresh after: $change" says '^readable$' \
        host shared "attempt={\"read\":{\"_0\":\"$odd\"}}" "shell=cd /srv && $change" "await-read=$odd"
    check "though the old one could not be" logged '^13$'
done
first=$(host shared pid)
echo more >>"$odd"
check "writing to it leaves the service running" says "^$first$" host shared pid

check "its memory limit holds" says '^helperExited.*memory limit' host shared allocate=64 allocate=200
check "beside an allocation that fits" logged '^64$'

first=$(host shared pid)
timeout "$patience" app/BulkheadProbeHost shared time-out >log || true
check "a host's call times out" logged '^timedOut$'
check "and that doesn't end the service" says "^$first$" host shared pid
kill -KILL "$first"
configure Environment=BULKHEAD_SERVICE_STUCK_MS=500
check "its own policy does" says '^replaced$' host shared time-out

frozen=$(host shared pid)
kill -STOP "$frozen"
check "a frozen service costs a host its call" exits 1 bulkhead call --timeout 0.5 app/BulkheadSharedHelper processID
check "and is killed" eventually has_ended "$frozen"

mapfile -t crashes < <(yes crash=boom | head -n "$crash_count")
host shared "${crashes[@]}" count=b >log
check "$crash_count crashes are each explained" test "$(grep -c 'Fatal error: boom$' log)" == "$crash_count"
check "and leave the socket working" test "$(tail -n 1 log)" == 1

configure Environment=BULKHEAD_SERVICE_IDLE_MS=20
check "$call_count calls around the idle time all succeed" exits 0 host shared "spaced-calls=$call_count"
check "many helpers served them ($(cat log))" test "$(cat log)" -gt $((call_count / 50))
check "each ran exactly once" eventually journal_has_each_call_once
check "the service exits when it is idle" eventually no_helper_runs

configure Environment=BULKHEAD_SERVICE_IDLE_MS=never
before=$(starts)
check "a helper that dies at start says why" says 'must be a positive number' host shared pid
sleep 1
check "and is not started again" test "$(starts)" == $((before + 1))
check "nothing has failed" nothing_has_failed

configure WorkingDirectory=/nowhere
check "a unit that can't start is named" refuses 'timed out.*journalctl' bulkhead call --timeout 1 app/BulkheadSharedHelper processID
check "and listed as failed" eventually says 'BulkheadSharedHelper +system +failed' bulkhead list app/BulkheadProbeHost
manager mask --now "$unit.socket" &>/dev/null
check "a masked unit is not got round" says '^launchFailed.*masked' host shared pid
check "and is listed as masked" says 'BulkheadSharedHelper +system +masked' bulkhead list
