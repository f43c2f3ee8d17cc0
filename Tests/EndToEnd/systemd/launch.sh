#!/bin/bash
# A helper for each host, under the manager that the argument names.
set -euo pipefail
scope=$1
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/support.sh"

unit=bulkhead.enhanced.BulkheadEnhancedHelper
prefix="$PWD/my 100% \$prefix"
install_all() { bulkhead install "$scope" --prefix "$prefix" app/BulkheadProbeHost; }
attempt() { host "$1" "attempt={\"$2\":${3:-{\}}}"; }
in_journal() { journalctl -o cat "$([[ $scope == --user ]] && echo --user-unit || echo --unit)" "$unit@*" | grep -x "$1" >/dev/null; }
files() { find "$prefix" /etc/systemd "$HOME/.config" \( -type f -o -type l \) -printf '%p %s\n' 2>/dev/null | sort; }

check "before an install, launch is direct" says '^direct$' host enhanced launcher
check "forcing systemd then fails clearly" says 'no unit is installed' env BULKHEAD_LAUNCH=systemd app/BulkheadProbeHost enhanced pid
before=$(files || true)

check "install succeeds" exits 0 install_all
check "and adds files" test "$(files || true)" != "$before"
if is_thorough; then
    install_all &>/dev/null &
    check "it can be repeated, also twice at once" exits 0 install_all
    check "and both succeed" wait $!
fi
check "no helper runs before the first call" no_helper_runs
check "list shows it listening" says "bulkhead.enhanced +BulkheadEnhancedHelper +${scope#--} +listening" bulkhead list app/BulkheadProbeHost
check "the host uses the unit" says "^${scope#--} unit $unit.socket$" host enhanced launcher
check "direct launch can be forced" says '^direct$' env BULKHEAD_LAUNCH=direct app/BulkheadProbeHost enhanced launcher
check "a helper has its resources" says '^Hello from a resource$' host enhanced resource
check "each host has its own helper" says '^1$' host enhanced count=a
check "and so does the next" says '^1$' host enhanced count=a
check "a helper ends with its host" eventually no_helper_runs
check "the tool's calls use the unit too" exits 0 bulkhead call app/BulkheadEnhancedHelper say '["for the journal", false]'
check "output reaches the journal" eventually in_journal '.BulkheadEnhancedHelper [0-9]*. for the journal'

check "a shared helper starts" says '^1$' host shared count=a
check "and serves the next host" says '^2$' host shared count=a

check "a crash is explained" says 'helperExited mayHaveRun=true: .* killed by signal' host enhanced crash=boom resource
check "with its message" logged 'Fatal error: boom$'
check "and the helper is replaced" logged '^Hello from a resource$'
check "a stuck helper is replaced" says '^replaced$' host enhanced time-out
check "after its call timed out" logged '^timedOut$'

if is_thorough; then
    check "a granted file can be read" says '^0$' attempt enhanced read '{"_0":"/etc/passwd"}'
    check "another cannot" says '^(2|13)$' attempt enhanced read '{"_0":"/etc/group"}'
    check "the default level can read it" says '^0$' attempt standard read '{"_0":"/etc/group"}'
    for name in runProgram mapWritableCode useTemporaryFolder; do
        check "EnhancedSecurity denies $name" says '^[1-9][0-9]*$' attempt enhanced "$name"
        check "the default level allows it" says '^0$' attempt standard "$name"
    done
    check "the default level denies a Unix datagram socket" says '^[1-9][0-9]*$' attempt standard openSocket '{"family":1}'
    check "an unconfined helper gets one" says '^0$' attempt unconfined openSocket '{"family":1}'
fi

check "with no limit, a helper can allocate" says '^200$' host enhanced allocate=200
drop_in "$unit@.service" LimitDATA=128M
check "a drop-in sets one" says '^helperExited' host enhanced allocate=200
if is_thorough; then
    drop_in "$unit@.service" LimitNOFILE=64
    check "a low limit on descriptors works" says '^Hello' host enhanced resource
fi
drop_in "$unit@.service" ExecStartPre=/no/such/program
check "a unit that can't start gives an error" says 'failed to start.*journalctl' host enhanced pid
if is_thorough; then
    drop_in "$unit@.service"
    drop_in bulkhead.unconfined.BulkheadUnconfinedHelper@.service Environment=PROBE_FAILS_TO_START=1
    check "a helper that dies at start says why" says 'no start today' host unconfined pid
fi
find /etc/systemd "$HOME/.config" -name test.conf -delete 2>/dev/null || true
check "none of that leaves a failed unit" eventually nothing_has_failed

if is_thorough; then
    service=$(manager show -P FragmentPath "$unit@x.service")
    sed -i -E 's/--(policy|confinement) [0-9a-f]*/--\1 0/' "$service" && manager daemon-reload
    check "a unit from another definition is an error" says '^launchFailed.*another definition' host enhanced pid
    check "installing again repairs it" exits 0 install_all
    manager stop "$unit.socket"
    check "a stopped unit is not got round" says '^launchFailed.*not listening' host enhanced pid
    manager start "$unit.socket"

    mkdir alone && cp app/BulkheadProbeHost alone
    check "a host with no helper beside it finds the unit" says '^Hello from a resource$' alone/BulkheadProbeHost enhanced resource
    rebuild app/BulkheadEnhancedHelper
    check "a rebuilt helper is launched directly" says '^direct$' host enhanced launcher

    installed=$(files || true)
    mv "$prefix/libexec/bulkhead/bulkhead-supervisor" saved && mkdir "$prefix/libexec/bulkhead/bulkhead-supervisor"
    check "an upgrade that can't finish fails" exits 1 install_all
    rmdir "$prefix/libexec/bulkhead/bulkhead-supervisor" && mv saved "$prefix/libexec/bulkhead/bulkhead-supervisor"
    check "and leaves the files as they were" test "$(files || true)" == "$installed"
    check "with the old helper" says '^direct$' host enhanced launcher
    check "an upgrade succeeds" exits 0 install_all
    check "and the host uses the unit again" says ' unit ' host enhanced launcher
fi

check "uninstall succeeds" exits 0 bulkhead uninstall "$scope" --prefix "$prefix" BulkheadProbeHost
check "it leaves no file" test "$(files || true)" == "$before"
check "and no unit" prints_nothing manager list-units --plain --no-legend 'bulkhead.*'
check "launch is direct again" says '^direct$' host enhanced launcher
