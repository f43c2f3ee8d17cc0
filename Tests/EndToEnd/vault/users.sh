#!/bin/bash
# A system vault keeps its users apart, and takes over the stores that they had before. Its argument is --system.
set -euo pipefail
# shellcheck source=Tests/EndToEnd/vault/support.sh
source "$(dirname "$0")/support.sh"

unset BULKHEAD_LAUNCH
groupadd keepers
for name in ada bob cyd dee eve fay gus hal; do useradd --no-log-init --groups keepers --create-home --home-dir "$PWD/$name" "$name"; done
# by USER STEP...
by() {
    timeout 300 setpriv --reuid "$1" --regid "$1" --init-groups \
        env HOME="$PWD/$1" XDG_RUNTIME_DIR="$PWD/$1" app/BulkheadVaultApp "${@:2}"
}
directly() { BULKHEAD_LAUNCH=direct by "$@"; }
own() { echo "$1/.local/state/bulkhead/bulkhead.vault/bulkhead"; }
install_for() { tool install --system --no-libraries "$@"; }
cp -R "$root/Tests/Fixtures/VaultFormat1" format1 && chmod -R a+rX format1
whole=('own phrase' items 'ext get token' 'state token' 'signs guarded right' 'open-file format1/file file' 'read-file 0 9')
contents='ok|[file,guarded,proof,token]|hunter2|session|ok|ok|6 hello|'

tool uninstall --system >log
mkdir -p "$(own ada)" && cp -R format1/{device.key,apps} "$(own ada)" && chown -R ada: ada
identity=$(by ada identity)
check "before the install, a user's items are in their own store" prints ok by bob 'put token bobs'
# It is later than these stores, which were not in the system's vault.
tool uninstall --system --purge >log
install_for --allow-group keepers &>log

check "root doesn't take the store of a user whose HOME it has" prints '[]' env HOME="$PWD/bob" app/BulkheadVaultApp items
check "after the install, a user's store opens whole" prints "$contents" by ada "${whole[@]}"
check "with its counter" says '"counter":2' by ada 'assert proof'
check "its passphrase" prints 'ok|wrongPassphrase|locked|ok' by ada lock unlock 'get token' 'unlock phrase'
check "and its identity" prints "$identity" by ada identity
check "it has left the user's folder" test ! -e "$(own ada)/apps/bulkhead/store.db"
check "and its key is not on the system's disk as it is" exits 1 cmp format1/device.key "$state/apps/bulkhead@$(id -u ada)/carried.key"
check "another user has their own" prints 'false|[token]|bobs|bobs' by bob was-reset items 'get token' 'ext get token'
check "a new user's extension reaches neither" prints containingAppInitializationRequired by cyd 'ext get token'
check "nor does that user's app" prints '[]|notFound|ok' by cyd items 'get token' 'put token cyds'
as_ada() { BULKHEAD_VAULT_INSTANCE=1-1-$(id -u ada) by "$@"; }
check "whatever its environment says" prints cyds as_ada cyd 'get token'
check "one user's lock and reset are theirs alone" prints 'ok|ok' by cyd reset lock
check "so the others' stores stay open" prints bobs by bob 'get token'

tool uninstall --system >log
check "without the unit, a store that has moved isn't taken for an empty one" prints storeElsewhere by bob items
install_for --allow-group keepers &>log
check "and it is there when the unit is back" prints bobs by bob 'get token'

by dee 'put token system' 'put same x' 'put one 1' >log
directly dee 'put token own' 'put same x' 'put two 2' 'key guarded right' >log
check "a user with a store in both places has all the items" prints '[guarded,one,same,token,token~2,two]|system|own|ok' \
    by dee items 'get token' 'get token~2' 'signs guarded right'
check "and is told of a name that both had" logged 'is now "token~2"'
check "what is deleted afterwards stays so" prints 'ok|ok|notFound' by dee 'deregister two' own 'get two'

by eve 'put one 1' >log
directly eve 'own secret' 'put two 2' >log
check "a store that needs a passphrase waits for it" prints '[one]|wrongPassphrase' by eve items 'unlock other'
check "and says so" logged 'not in its vault yet'
check "and its items don't lose that passphrase" prints 'ok|[one,two]|ok|wrongPassphrase|ok|2' \
    by eve 'unlock secret' items lock unlock 'unlock secret' 'get two'

mkdir -m 755 credentials && head -c 32 /dev/urandom >credentials/bulkhead-vault-key
with_credential() { CREDENTIALS_DIRECTORY=$PWD/credentials "$@"; }
with_credential directly fay 'put token fays' >log
check "a store whose device key is missing stays where it is" prints deviceKeyUnavailable by fay items
check "and moves with its credential" prints fays with_credential by fay 'get token'
check "which it then doesn't need" prints fays by fay 'get token'

directly hal 'put token hals' >log
halves=$(own hal)/apps/bulkhead/store.db
# Dies in a transaction that has already changed the file.
python3 - "$halves" <<'END'
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
for statement in "PRAGMA cache_size = 1", "BEGIN", "UPDATE items SET sealed = zeroblob(1000000)":
    database.execute(statement)
os._exit(0)
END
printf '\xd9\xd5\x05\xf9\x20\xa1\x63\xd7' >>"$halves-journal"
check "a journal that would name another file is refused" prints damaged by hal items
truncate -s -8 "$halves-journal"
check "a store moves as it was before a write that was cut off" prints hals by hal 'get token'

directly gus 'put token purged' >log
mkdir gus/.local/state/bulkhead-removed && echo new >gus/.local/state/bulkhead-removed/bulkhead@purge
check "a store that has been purged doesn't come back" prints 'true|[]' by gus was-reset items
directly cyd 'put token own' >log
check "nor does one that is reset" prints 'ok|[]' by cyd reset items

tool uninstall --system --purge >log
check "after a purge, a user can start a store of their own again" prints '[]' by ada items
install_for --allow-group keepers &>log
check "and each user's store in the system's vault is empty" prints 'true|[]' by bob was-reset items
rm -r /var/lib/bulkhead-removed ada/.local

# Leaves the unit with only the store that all users had in common, of the committed files.
share() {
    rm -rf "${state:?}"/* && cp -R format1/{device.key,apps} "$state/" && chown -R --reference="$state/" "$state/"
}
share
check "a common store that has no owner is given to nobody" prints 'storeElsewhere|containingAppInitializationRequired' \
    by ada 'own phrase' 'ext items'
check "an upgrade doesn't guess among several users" exits 1 install_for
check "and says what it needs" logged 'vault-owner USER'
check "nor does naming one user now" exits 1 install_for --allow-user bob
check "an owner must exist" exits 1 install_for --vault-owner nobody-at-all
check "with an owner it goes ahead" exits 0 install_for --vault-owner ada
check "which the next upgrade remembers" exits 0 install_for
check "another user doesn't get the store by coming first" prints '[]' by bob items
check "its owner's extension does" prints '[file,guarded,proof,token]' by ada 'ext items'
check "and it opens whole" prints "$contents" by ada "${whole[@]}"

rm -rf "${state:?}"/*
install_for --allow-user bob &>log
by bob 'put token common' >log
mv "$state/apps/bulkhead@$(id -u bob)" "$state/apps/bulkhead"
directly bob reset 'put earlier own' >log
check "where one user could connect, an upgrade needs no owner" exits 0 install_for --allow-group keepers
check "others don't get that store" prints '[]' by cyd items
check "and that user has both it and their own" prints 'common|own' by bob 'get token' 'get earlier'
