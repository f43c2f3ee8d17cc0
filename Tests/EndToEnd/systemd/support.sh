# shellcheck shell=bash
# Sourced by the tests that run under systemd, with `scope` set to --system or --user. The fixtures are in ./app.

# shellcheck source=Tests/EndToEnd/checks.sh
source "$(dirname "${BASH_SOURCE[0]}")/../checks.sh"
: "${scope:?}"

chmod 755 .
bulkhead() { "$root/.build/debug/bulkhead" "$@"; }
# For an emulator, it has been made beforehand.
if is_thorough; then bulkhead bundle BulkheadProbeHost --output app &>/dev/null; else cp -R "$root/.build/app" app; fi

host() { timeout 600 app/BulkheadProbeHost "$@"; }
as_nobody() { setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; }
manager() { systemctl "$scope" "$@"; }

no_helper_runs() { prints_nothing manager list-units --plain --no-legend --type service 'bulkhead.*'; }
nothing_has_failed() { prints_nothing manager list-units --plain --no-legend --failed 'bulkhead.*'; }

# drop_in UNIT LINE...: replaces the test's drop-in for a service.
drop_in() {
    local folder=/etc/systemd/system/$1.d
    [[ $scope == --system ]] || folder=$HOME/.config/systemd/user/$1.d
    mkdir -p "$folder"
    printf '%s\n' '[Service]' "${@:2}" >"$folder/test.conf"
    manager daemon-reload
}

list_scopes="systemctl $scope list-units --plain --no-legend 'bulkhead-*.scope'"
has_no_scope() { prints_nothing sh -c "$list_scopes"; }

# scopes_are COUNT HOST...: while that host has a helper with a memory limit, the manager has so many helpers' scopes.
scopes_are() {
    eventually has_no_scope && exits 0 "${@:2}" puppet layers=enhanced "shell=$list_scopes" && [[ $(grep -c '\.scope' log) == "$1" ]]
}
