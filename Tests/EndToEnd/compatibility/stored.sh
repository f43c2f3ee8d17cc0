#!/bin/bash
# stored.sh direct OLD: today's programs take over what those in the folder OLD have signed, approved and stored.
set -euo pipefail
old=$2
# shellcheck source=Tests/EndToEnd/vault/support.sh
source "$(dirname "$0")/../vault/support.sh"

# Puts one build's programs in place, as an upgrade would.
switch_to() {
    cp --remove-destination "$1"/{BulkheadPluginHost,BulkheadVaultApp,BulkheadVaultCompanion,bulkhead-vault} app
    PATH=$1:$PATH
}
manage() { bulkhead "$1" app/BulkheadPluginHost "${@:2}"; }

switch_to "$old"
mkdir tool && objcopy --strip-debug "$old/BulkheadPluginHelper" tool/tool
write_extension signed tool
write_required_key right.key
check "the old tool signs an old extension" exits 0 bulkhead sign --key right.key tool/tool
check "and installs it" exits 0 manage add tool
check "which the old host approves and runs" prints hi host signed enable=org.test.tool echo=hi
check "the old app fills a vault and backs it up" prints 'ok|ok' app 'put token hunter2 afterFirstUnlock portable' 'backup saved words'

switch_to "$products"
check "the app is now another build" not cmp -s {"$old",app}/BulkheadVaultApp
check "today's tool verifies that extension" exits 0 bulkhead verify --key "$required" tool/tool
check "today's host runs it, with the old approval" prints hi host signed echo=hi
check "today's app opens the vault" prints hunter2 app 'get token'
machine second
check "and restores the backup on another machine" prints 'skipped |hunter2' app 'restore saved words' 'get token'
