#!/bin/bash
# Operating a shared service under the manager that the argument names: restarts, activities, other points and varlink.
set -euo pipefail
scope=$1
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/support.sh"

cp "$root"/.build/debug/BulkheadWorkshop{Host,Helper} app
# The emulated machine has no libcurl.
! is_thorough || cp "$root/.build/debug/bulkhead-fetch" app
on() { timeout 600 app/BulkheadWorkshopHost "$@"; }
unit=bulkhead.communal.BulkheadWorkshopHelper
socket=/run/bulkhead/${unit/communal/workshop}.varlink
[[ $scope == --system ]] || socket=$XDG_RUNTIME_DIR/bulkhead/${unit/communal/workshop}.varlink
export BULKHEAD_LAUNCH=systemd
status_has() { bulkhead status --json bulkhead.communal | tr -d ' \n' | grep "$1" >/dev/null; }
journal_has() { journalctl -o cat "${@:2}" | grep "$1" >/dev/null; }
main_process() { manager show -P MainPID $unit.service; }
is_running() { [[ $(main_process) != 0 ]]; }

check "install succeeds" exits 0 bulkhead install "$scope" --varlink app/BulkheadWorkshopHost
check "and names the varlink socket" logged "^Varlink: $socket"
check "a service that has not started is idle" status_has '"state":"idle"'
check "a confined service calls another point" says '^09:00$' on communal relay bare
check "but none that it lacks the permission for" refuses "doesn't have the permission UsePoint" on communal relay equipped
if is_thorough; then
    mkdir site && echo fetched >site/page
    python3 -m http.server --bind 127.0.0.1 --directory site 8917 &>/dev/null &
    server=$!
    before_finish() { kill "$server"; }
    check "it fetches from a declared host" eventually says '^fetched$' on communal fetch http://127.0.0.1:8917/page
    check "and from no other" refuses "The request is for '127.0.0.2'" on communal fetch http://127.0.0.2:8917/page
fi

on communal lines 'echo first; sleep 600' >stream 2>&1 &
subscriber=$!
check "status shows a subscriber" eventually status_has '"streams":1'
check "and so does systemctl" says 'Status: "Serving 1 host: 0 calls, 1 stream' manager status $unit.service
before=$(main_process)
check "a stream doesn't hold up a restart" exits 0 timeout 50 systemctl "$scope" restart $unit.service
wait $subscriber || true
check "its reader is told why it ended" says '^helperStopped' cat stream
check "the service was told" eventually journal_has 'It will stop'
check "the next one has a broker too" says '^09:00$' on communal relay bare
check "and is another" test "$(main_process)" != "$before"

# The call ends only when the test says so, by a later call.
# shellcheck disable=SC2016
on communal sh 'touch "$HOME/begun"; until test -e "$HOME/go"; do sleep 0.1; done; echo finished' >long 2>&1 &
caller=$!
eventually exits 0 on communal sh 'test -e begun'
before=$(main_process)
manager restart --no-block $unit.service
eventually status_has '"state":"stopping"'
check "a new call doesn't wait for a long one" exits 0 on communal sh 'touch go'
wait $caller || true
check "which finishes" says '^finished$' cat long
is_replaced() { on communal time UTC >/dev/null && [[ $(main_process) != "$before" ]]; }
check "and the restart then goes through" eventually is_replaced

manager kill --signal KILL $unit.broker.service
check "a service whose broker has died gets another" eventually says '^09:00$' on communal relay bare

if is_thorough; then
    manager stop $unit.service 2>/dev/null
    drop_in $unit.service Environment=BULKHEAD_SERVICE_STUCK_MS=8000
    on communal time UTC >log
    before=$(main_process)
    callers=()
    for second in {0..11}; do
        ((second != 2)) || manager restart --no-block $unit.service
        on communal sh 'sleep 3.5; echo finished' >>overlapping 2>&1 &
        callers+=($!)
        sleep 1
    done
    wait "${callers[@]}" || true
    check "long calls that overlap all finish through a restart" says '^ *12 finished$' uniq -c overlapping
    check "which goes through" eventually is_replaced
fi

# Starts a host, and suspends it before its result arrives, which is far more than a socket holds. Then begins a restart.
restart_with_suspended_host() {
    # In a session of its own, it gets no SIGHUP if this script's process group is orphaned meanwhile.
    # shellcheck disable=SC2016
    setsid app/BulkheadWorkshopHost communal sh 'touch "$HOME/asked"; until test -e "$HOME/answer"; do sleep 0.1; done
        rm "$HOME"/{asked,answer}; yes | head -c 4M' >unread 2>&1 &
    suspended=$!
    eventually exits 0 on communal sh 'test -e asked' && kill -STOP "$suspended" && exits 0 on communal sh 'touch answer' &&
        eventually status_has '"calls":0' || return
    before=$(main_process)
    manager restart --no-block $unit.service && eventually status_has '"state":"stopping"'
}
# This host gives up sooner than the service's call timeout, so a call that is held for the whole of that fails.
call_from_another_host() { exits 0 timeout --verbose 12 app/BulkheadWorkshopHost communal pid; }
calls_succeed_until_replaced() {
    local limit=$((SECONDS + 300))
    while [[ $(main_process) == "$before" ]]; do
        ((SECONDS < limit)) && call_from_another_host || return
        sleep 0.2
    done
    call_from_another_host
}
if is_thorough; then
    manager stop $unit.service 2>/dev/null
    drop_in $unit.service Environment=BULKHEAD_SERVICE_STUCK_MS=15000
    check "a restart begins while a suspended host has an unread result" restart_with_suspended_host
    check "no call of another host fails before the restart has gone through" calls_succeed_until_replaced
    eventually is_replaced
    kill -CONT "$suspended"
    check "the suspended host has been cut off" not wait "$suspended"

    manager stop $unit.service 2>/dev/null
    drop_in $unit.service Environment=BULKHEAD_SERVICE_STUCK_MS=600000
    check "another restart begins in the same way" restart_with_suspended_host
    # That is longer than a host may read nothing and still have calls held back for it.
    sleep 2
    check "the old service still serves another host" call_from_another_host
    kill -CONT "$suspended"
    check "a host that is continued in time finishes its call" wait "$suspended"
    check "with the whole result" cmp unread <(yes | head -c 4M)
    check "and the restart then goes through" eventually is_replaced
fi

manager stop $unit.service 2>/dev/null
drop_in $unit.service Environment=BULKHEAD_SERVICE_IDLE_MS=100 Environment=BULKHEAD_SERVICE_STUCK_MS=1000
on communal stay 'a "job"; of sorts' >log
check "status shows an activity" eventually status_has '"activities":\["a\\"job\\",ofsorts"\]'
before=$(main_process)
# That is longer than the supervisor lets an idle service stay.
sleep 8
check "which keeps the service with no host" test "$(main_process)" == "$before"
on communal stay >log
check "until it ends" eventually not is_running
drop_in $unit.service

on communal crash abort >log || true
check "a crash is an error in the journal, with fields" eventually journal_has 'ended with signal 6' -p err BULKHEAD_SIGNAL=6
check "a unit reports what its helper used" says '^1 call, 1 launch, 0 crashes, peak of [1-9][0-9]* MiB$' on bare statistics

call() { python3 "$root/Tests/EndToEnd/systemd/varlink_call.py" "$socket" "$@"; }
method=bulkhead.workshop
check "varlink makes a call" says '^\{"parameters": \{"result": "09:00"\}\}$' call $method.Perform '{"chore": "time", "with": "Asia/Tokyo"}'
check "a stream is a call with more" says '"continues": true, "parameters": \{"result": "b"\}' call --more $method.Lines '{"of": "echo a; echo b"}'
check "and needs that" refuses ExpectedMore call $method.Lines '{"of": "true"}'
echo text >input
check "files pass as descriptors" exits 0 call $method.Copy '{"input": 0, "to": 1}' r:input w:output
check "both ways" cmp input output
check "and never as paths" refuses 'InvalidParameter.*"input"' call $method.Copy '{"input": "/etc/passwd", "to": 0}' w:output
check "a host meets a requirement" says '^admitted$' on workshop require
check "which the gateway's identity doesn't" refuses PermissionDenied call $method.Perform '{"chore": "require", "with": ""}'
check "a crash is an error" refuses 'BulkheadError.*helperExited' call $method.Crash '{"how": "abort"}'
check "an unknown method is one" refuses MethodNotFound call $method.Nothing '{}'
check "so is what is not JSON" refuses 'decodingFailed' call $method.Perform '{"chore'
! is_thorough || check "and a call over the limit" refuses messageTooLarge call $method.Perform huge
if [[ $scope == --system ]]; then
    check "another user can't connect" refuses '^PermissionError' as_nobody /usr/bin/python3 -c \
        "import socket; socket.socket(socket.AF_UNIX).connect('$socket')"
fi

if command -v varlinkctl >/dev/null; then
    check "varlinkctl shows the service" says "$method" varlinkctl info "$socket"
    check "and its doc comments" says 'Runs a script whose arguments' varlinkctl introspect "$socket" $method
    check "and varlink's own interface" says GetInfo varlinkctl introspect "$socket" org.varlink.service
    for pair in Workshop:workshop Work:work Enhanced:enhanced; do
        bulkhead varlink "app/Bulkhead${pair%:*}Helper" --point "bulkhead.${pair#*:}" --describe >description
        check "the description of ${pair%:*} is valid" exits 0 varlinkctl validate-idl description
    done
    check "it calls" says '"result":"09:00"' varlinkctl call "$socket" $method.Perform '{"chore": "time", "with": "Asia/Tokyo"}'
    check "also with --more" says '"result":"b"' varlinkctl call --more "$socket" $method.Lines '{"of": "echo a; echo b"}'
fi

file=$(manager show -P FragmentPath $unit.service)
rewrite() { sed -i "$1" "$file" && manager daemon-reload && manager stop $unit.service 2>/dev/null; }
rewrite 's/--confinement/--limits 0,0,512,0,0,0,0 &/'
check "a unit that differs only in limits is accepted" says '^00:00$' on communal time UTC
rewrite 's/--confinement [^ ]*/--confinement other/'
check "one with another sandbox is not" refuses 'another definition' on communal time UTC

check "uninstall succeeds" exits 0 bulkhead uninstall "$scope" app/BulkheadWorkshopHost
check "and leaves no unit" eventually no_helper_runs
