#!/bin/bash
# Streams, files, callbacks, lifecycles, limits and named listeners, under the manager that the argument names.
set -euo pipefail
scope=$1
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/support.sh"

work() { BULKHEAD_LAUNCH=systemd host work "$@"; }
last_is_below() { (($(tail -n 1 log | tr ' ' '\n' | sort -n | tail -n 1) < $1)); }

check "install succeeds" exits 0 bulkhead install "$scope" --prefix "$PWD/prefix" app/BulkheadProbeHost
check "streams run both ways" says '^4501500$' work streams
if is_thorough; then
    check "a gibibyte each way outlasts a stalled reader" says '^1024 1024$' work stall
    check "in under 100 MiB" last_is_below 100
fi
check "a helper calls back" says '^Ada$' work callback
check "objects and closures cross, and pass between helpers" says '^4$' work objects
check "buffers cross both ways" says '^240$' work buffer
check "a pipe's ends work, and can't be reopened with more access" says '^0 0 13$' work pipe
check "each call can have its own process" says '^0$' work each-call
check "a pool's helpers take one call at a time" says '^2 helpers, 1 at a time$' work pool
check "a host can stop a helper, and sees it exit" says '^helperStopped 0$' work stop
check "a helper cleans up when its host exits" says '^signed off$' work sign-off
check "a client hears that its own helper was replaced" says 'mayHaveRun=false.*was replaced' \
    work count-own tighten-own count-own

check "the CPU limit holds" says 'CPU limit of 1 s' work exhaust=processor
check "the file size limit holds" says 'file size limit of 2 MiB' work exhaust=fileSize
check "the open file limit holds" says '^[45][0-9]$' work exhaust=descriptors
check "the thread limit holds" says '^(1[0-9]|2[0-3])$' work exhaust=threads
if is_thorough; then
    check "without limits, a helper gets all it asks for" test \
        "$(work exhaust-freely={processor,fileSize,descriptors,threads,memory} | xargs)" == '2 3145728 200 40 200'
    check "a host can tighten the memory limit" says 'memory limit of 128 MiB' work tighten exhaust-freely=memory
    check "and the others" exits 0 work tighten exhaust-freely={descriptors,threads}
    check "which then hold" test "$(xargs <log | grep -cE '^[12][0-9] (1[0-5]|[0-9])$')" == 1
fi
work hold-object >holder 2>&1 &
holder=$!
common=bulkhead.common.BulkheadWorkHelper.service
check "a host keeps calling a shared service's object" eventually says '^holding$' cat holder
check "which doesn't hold up a restart" exits 0 timeout 50 systemctl "$scope" restart $common
wait $holder || true
check "the object's calls then fail unrun" says '^sessionClosed, may have run: false$' cat holder
check "and never reach the next process" logged '^the old one is dead: true$'
manager stop $common
check "no helper outlives its host" eventually no_helper_runs
check "and no unit has failed" nothing_has_failed

units=/etc/systemd/system
[[ $scope == --system ]] || units=$HOME/.config/systemd/user
mkdir -p "$units"
printf '%s\n' '[Socket]' 'ListenStream=%t/bulkhead/services/org.example.greeter' 'SocketMode=0666' >"$units/greeter.socket"
printf '%s\n' '[Service]' "ExecStart=$PWD/app/BulkheadProbeHost service listen=org.example.greeter linger" \
    >"$units/greeter.service"
[[ $scope == --user ]] || echo User=daemon >>"$units/greeter.service"
manager daemon-reload
check "with no listener, a name leads nowhere" says "Can't connect" host service ask=org.example.greeter
manager start greeter.socket
check "a session activates a named listener" says '^hello from [0-9]+$' host service ask=org.example.greeter
if [[ $scope == --system ]]; then
    check "it is the system's" says '^hello from 1$' as_nobody app/BulkheadProbeHost service ask-system=org.example.greeter
    check "it is judged by who answers, not by who listened" says 'must run as user 0' host service ask-root=org.example.greeter
    sed -i '/^User=/d; s/listen=/listen-for-root=/' "$units/greeter.service"
    manager daemon-reload
    manager restart greeter.service
    check "root's own passes" says '^hello from 0$' host service ask-root=org.example.greeter
    check "a listener's requirement rejects another user" says 'rejected: The peer must run as user 0' \
        as_nobody app/BulkheadProbeHost service ask=org.example.greeter
fi
