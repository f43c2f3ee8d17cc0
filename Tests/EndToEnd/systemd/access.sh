#!/bin/bash
# Who may use a system unit, and what its files are worth.
set -euo pipefail
scope=--system
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/support.sh"

install_for() { bulkhead install --system "$@" app/BulkheadProbeHost; }
as_user() { setpriv --reuid "$1" --regid 65533 --clear-groups app/BulkheadProbeHost enhanced resource; }
exposure() { systemd-analyze security "$1" | sed -n 's/.*Overall exposure level.*: \([0-9.]*\) .*/\1/p'; }

check "an ordinary user can't install for the system" refuses 'needs root' as_nobody "$root/.build/debug/bulkhead" install --system app/BulkheadProbeHost
check "an unknown user is refused" refuses "no user 'nonesuch'" install_for --allow-user nonesuch
install_for &>/dev/null
check "the installing user may connect" says '^Hello' host enhanced resource
check "another is refused, and doesn't fall back" says "^launchFailed.*doesn't let this user connect" as_user nobody

unit=bulkhead.enhanced.BulkheadEnhancedHelper
request() { "$root/Tests/EndToEnd/systemd/request.py" "$(manager cat "$unit.socket" | sed -n 's/^ListenStream=//p' | sed 's|%t|/run|')" "$@"; }
start="bulkhead 2 $(manager cat "$unit@.service" | grep -oP 'confinement\W+\K[0-9a-f]{8,}' | head -n 1)"
long=$(printf %05000d 0)
check "a request made by hand starts a helper" says '^layers' request "$start 0,0,0,0,0,0,0 - s" s
if is_thorough; then
    check "so does one with roles from a later version" says '^layers' request "$start 0,0,0,0,0,0,0 - sxyz" snnn
    for text in '' $'\xff%n%s' "$long" "bulkhead 2 $long" "${start/2/1} 0,0,0,0,0,0,0 - s" "$start 0,0,0,0,0 - s" "$start -1,0,0,0,0,0,0 - s" \
        "$start 99999999999999999999,0,0,0,0,0,0 - s" "$start $long - s"; do
        check "a bad request is refused: $(printf %.50q "$text")" says '^refused launch' request "$text" s
    done
    for kinds in '' n d "${long:0:100}"; do
        check "a request without its socket is refused: ${kinds:0:1}" says '^refused launch' request "$start 0,0,0,0,0,0,0 - s" "${kinds//0/n}"
    done
fi
check "and no unit has failed" nothing_has_failed

host shared pid >/dev/null
check "access can be changed while a shared service runs" exits 0 install_for --allow-user nobody --allow-user daemon,bin
check "and it then serves the new users" says '^1$' as_nobody app/BulkheadProbeHost shared count=a
if is_thorough; then
    check "an upgrade keeps who may connect" says '^May connect: root, nobody, daemon, bin$' install_for
    check "a second installation elsewhere is refused" refuses 'already installed' install_for --prefix /opt/other
fi
for user in nobody daemon bin; do check "the named user $user may connect" says '^Hello' as_user "$user"; done
check "one who is not named may not" says '^launchFailed' as_user sys

if is_thorough; then
    install_for --allow-group nogroup &>/dev/null
    check "a member of the named group may connect" says '^Hello' as_nobody app/BulkheadProbeHost enhanced resource
    check "one who is not may not" says '^launchFailed' as_user nobody
fi

mkfifo input
as_nobody app/BulkheadProbeHost enhanced pid time-out pause <input >stuck &
exec 3>input
check "an ordinary user's stuck helper is replaced" eventually grep -q replaced stuck
check "and ended, while its host lives" eventually has_ended "$(head -n 1 stuck)"
exec 3>&-
wait

if (($(systemctl --version | grep -om 1 '[0-9]\+' | sed -n 1p) >= 255)); then
    for name in "$unit" bulkhead.shared.BulkheadSharedHelper; do
        check "the manager doesn't throttle $name.socket" says '^0$' manager show -P PollLimitIntervalUSec "$name.socket"
    done
fi

for unit in bulkhead.enhanced.BulkheadEnhancedHelper@x.service bulkhead.shared.BulkheadSharedHelper.service; do
    level=$(exposure "$unit")
    check "the exposure of $unit ($level) is at most 0.5" awk "BEGIN { exit !($level <= 0.5) }"
done

toolchain=$(dirname "$(ldd app/BulkheadProbeHost | awk '/libswiftCore/ { print $3 }')")
mount -t tmpfs hidden "$toolchain"
check "a bundle runs without the toolchain" says '^Hello' env BULKHEAD_LAUNCH=direct app/BulkheadProbeHost enhanced resource
check "and so does an installed unit" says '^Hello' env BULKHEAD_LAUNCH=systemd app/BulkheadProbeHost enhanced resource
umount "$toolchain"

manager start user@0.service
export XDG_RUNTIME_DIR=/run/user/0
for kind in --system --user; do
    check "units $kind writes files" exits 0 bulkhead units "$kind" --output "units$kind" app/BulkheadProbeHost
    check "they pass systemd-analyze verify" exits 0 systemd-analyze "$kind" verify --recursive-errors=no "units$kind"/*
    check "with nothing to say" test ! -s log
done
