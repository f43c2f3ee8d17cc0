# shellcheck shell=bash
# Sourced by the tests of the vault, whose argument is their launcher: direct, --user or --system.

# shellcheck source=Tests/EndToEnd/extensions/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/../extensions/support.sh"

rm app/BulkheadPluginHost
cp "$products"/{BulkheadVaultApp,BulkheadVaultCompanion,bulkhead-vault} app
app() { timeout 300 app/BulkheadVaultApp "$@"; }
tool() { bulkhead "$1" app/BulkheadVaultApp "${@:2}"; }

# Moves to a machine of this name, with direct launch.
machine() {
    export HOME=$PWD/$1 XDG_RUNTIME_DIR=$PWD/$1/run
    mkdir -p "$XDG_RUNTIME_DIR"
    state=$HOME/.local/state/bulkhead/bulkhead.vault/bulkhead
    database=$state/apps/bulkhead/store.db
}

state=$HOME/.local/state/bulkhead/bulkhead.vault/bulkhead
[[ $launcher != --system ]] || state=/var/lib/bulkhead/bulkhead.vault/bulkhead
tenant=bulkhead
[[ $launcher != --system ]] || tenant+=@$EUID
export database=$state/apps/$tenant/store.db
if [[ $launcher == direct ]]; then machine first; else tool install "$launcher" --no-libraries &>log; fi

digests() { find "$state/" -type f -exec b2sum {} + 2>/dev/null | sort || true; }
