#!/bin/bash
# What the vault needs from the manager that the argument names. The tests in ../vault have the rest.
set -euo pipefail
# shellcheck source=Tests/EndToEnd/vault/support.sh
source "$(dirname "$0")/../vault/support.sh"

check "the app registers" prints 'ok|hunter2' app 'put token hunter2' 'get token'
check "its extension reads that in place, and can't open the store's file" prints 'hunter2|false' \
    app 'ext get token' "ext can-see $database"
check "the secret is not on the disk" lacks -r 'hunter2|aHVudGVyMg' "$state/"
if [[ $launcher == --system ]]; then
    check "the store is bound to systemd's credential" test ! -e "$state/device.key" -a -s /etc/credstore.encrypted/bulkhead-vault-key
else
    check "with no credential, the store is bound to a key file" test -s "$state/device.key"
fi
check "a locked store serves no extension, and an unlocked one does" prints 'ok|ok|locked|ok' \
    app 'rekey - phrase' lock 'ext get token' 'unlock phrase'
check "even after the app has gone" prints hunter2 app 'ext get token'
