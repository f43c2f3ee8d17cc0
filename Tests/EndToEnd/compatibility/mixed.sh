#!/bin/bash
# mixed.sh LAUNCHER HOSTS HELPERS: a host from one folder of products, with the helpers and the units of another.
set -euo pipefail
export BULKHEAD_LAUNCH=$1
hosts=$2
helpers=$3
# shellcheck source=Tests/EndToEnd/checks.sh
source "$(dirname "$0")/../checks.sh"

chmod 755 .
mkdir app theirs
cp -R "$helpers"/{BulkheadProbeHost,Bulkhead{Work,Enhanced,Shared,Listener}Helper,*EnhancedHelper.resources} theirs
cp -Rl theirs/*Helper* app
cp "$hosts/BulkheadProbeHost" app
host() { timeout 120 app/BulkheadProbeHost "$@"; }
check "the two sides are different builds" not cmp -s {app,theirs}/BulkheadProbeHost
if [[ $BULKHEAD_LAUNCH == systemd ]]; then
    check "the helpers' own tool installs their units" exits 0 "$helpers/bulkhead" install --system --no-libraries theirs/BulkheadProbeHost
    check "which the host uses" says '^system unit' host enhanced launcher
    host shared count=a >log
    check "and a shared one serves the next host too" says '^2$' host shared count=a
fi

check "a call is answered" says '^Hello from a resource$' host enhanced resource
check "a crash is explained" says 'Fatal error: boom$' host enhanced crash=boom count=a
check "and the helper replaced" logged '^1$'
check "streams run both ways" says '^4501500$' host work streams
check "a helper calls back" says '^Ada$' host work callback
check "buffers cross" says '^240$' host work buffer
check "and files" says '^0 0 13$' host work pipe
check "each call can have its own process" says '^0$' host work each-call
check "a helper can be stopped" says '^helperStopped 0$' host work stop

if [[ $BULKHEAD_LAUNCH == direct ]]; then
    check "a deadline passes, and the stuck helper is replaced" says '^replaced$' host enhanced time-out
    export XDG_RUNTIME_DIR=$PWD
    mkfifo input
    theirs/BulkheadProbeHost service listen=org.example.greeter pause <input &>listener.log &
    exec 9>input
    eventually grep -q listening listener.log
    check "a named listener answers" says '^hello from' host service ask=org.example.greeter
fi
