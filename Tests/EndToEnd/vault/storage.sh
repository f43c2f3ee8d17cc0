#!/bin/bash
# Protection classes, files, backups, and what the store survives. It always launches directly.
set -euo pipefail
# shellcheck source=Tests/EndToEnd/vault/support.sh
source "$(dirname "$0")/support.sh"

seq 30000 >plain
: >empty
size=$(stat -c %s plain)
app 'own phrase' 'put narrow a this-device' 'put wide b afterFirstUnlock' 'put left c excluded' 'key signer' \
    'protect strict plain' 'protect lasting plain unlessOpen' 'protect nothing empty this-device' 'attestation-key proof' >log
check "a file is encrypted" lacks 29999 strict
check "and read in pieces, by the extension too" prints "ok|$size 12774|$size 0||ok|0 " \
    app 'ext open-file strict' 'ext read-file 65532 5' "ext read-file $((size - 2)) 100" 'open-file nothing' 'read-file 0 9'
before=$(b2sum plain strict)
check "protecting replaces no file, and leaves none if it is refused" prints 'duplicate|duplicate|duplicate' \
    app 'protect plain plain' 'protect strict plain' 'protect narrow plain'
check "so all are as they were" test "$(b2sum plain strict)" == "$before" -a ! -e narrow
check "a passphrase for a key that has none is an error" prints 'invalid|ok' app 'signs signer junk' 'signs signer'
check "locking closes only the narrow class" prints 'ok|locked|locked|b' app lock 'get narrow' 'ext sign signer' 'ext get wide'
check "a wrong passphrase doesn't unlock it" prints 'wrongPassphrase|wrongPassphrase|locked' app 'unlock other' unlock 'get narrow'
check "of two open files, one stays usable when it is locked" prints "ok|ok|ok|ok|locked|$size 1|locked" \
    app 'unlock phrase' 'open-file strict' 'ext open-file lasting' lock 'read-file 0 1' 'ext read-file 0 1' 'open-file lasting'
rm -r "${XDG_RUNTIME_DIR:?}"/*
check "after a restart, nothing is open until the first unlock" prints 'locked|ok|b|a' app 'ext get wide' 'own phrase' 'ext get wide' 'ext get narrow'
head -c 65580 strict >short && cp strict flipped && printf XXXX | dd of=flipped bs=1 seek=100 conv=notrunc status=none
check "a file that is cut, altered or another's is refused" prints 'damaged|ok|damaged|damaged' \
    app 'open-file short strict' 'open-file flipped strict' 'read-file 0 1' 'open-file lasting strict'
check "the passphrase can be changed" prints 'wrongPassphrase|ok|ok|wrongPassphrase|ok|a' \
    app 'rekey other new' 'rekey phrase new' lock 'unlock phrase' 'unlock new' 'get narrow'

check "a backup is made" prints ok app 'backup saved words'
check "on the same machine it yields all that wasn't excluded" prints 'ok|wrongPassphrase|ok|[lasting,narrow,nothing,signer,strict,wide]|a' \
    app reset 'restore saved other' 'restore saved words' items 'get narrow'
check "with no passphrase, the app needs no prompt" prints 'ok|locked|ok|a' app lock 'ext get narrow' unlock 'ext get narrow'
first=$state identity=$(app identity)
machine second
check "on another, an item that is for one device fails the restore, which adds nothing" \
    prints 'incompleteRestore|incompleteRestore|[]' app 'restore saved words' 'restore-some saved words duplicate' items
check "unless the app asks for the rest" prints "skipped narrow:otherDevice,nothing:otherDevice|b|ok|$size 1" \
    app 'restore-some saved words otherDevice' 'get wide' 'open-file lasting' 'read-file 0 1'
check "so does a name that is taken" prints incompleteRestore app 'restore-some saved words otherDevice'
check "which is never replaced" says 'lasting:duplicate' app 'restore-some saved words otherDevice duplicate'
check "that machine has an identity" says '^bulkhead [0-9A-F-]{36}$' app identity
check "which is its own" lacks "$identity" log

store=$database
cp "$store" good.db
# refused CODE COMMAND: after the command, both roles get the error and the store stays as it is.
refused() {
    cp good.db "$store" && eval "$2"
    local before && before=$(digests)
    prints "$1|$1" app 'get wide' 'ext get wide' && [[ $(digests) == "$before" ]]
}
overwrite() { dd of="$store" bs=1 seek="$1" conv=notrunc status=none; }
check "a store from another machine doesn't open" refused deviceKeyUnavailable "cp '$first/apps/bulkhead/store.db' '$store'"
check "an emptied store is damaged, and not new" refused damaged ": >'$store'"
check "so is one that has gone" refused damaged "rm '$store'"
check "or is cut short" refused damaged "truncate -s 6000 '$store'"
check "or overwritten" refused damaged 'yes | head -c 5000 | overwrite 4096'
check "or has an item moved to another class" refused damaged "LC_ALL=C sed -i 's/Only\":false/Only\":true /g' '$store'"
check "which the app's check finds too" prints damaged app migrate
check "one from a later version is refused" refused newerFormat "printf '\\002' | overwrite 63"
check "only the app's reset replaces it" prints 'ok|[]' app reset items

machine third
cp -R "$root/Tests/Fixtures/VaultFormat1" format1 && mkdir -p "$state" && cp -R format1/{device.key,apps} "$state"
check "a store of format 1 opens" prints 'ok|[file,guarded,proof,token]|hunter2|session|ok|ok|6 hello|' \
    app 'own phrase' items 'ext get token' 'ext state token' 'signs guarded right' 'open-file format1/file file' 'read-file 0 9'
check "with its counter" says '"counter":2' app 'assert proof'
check "and so does its backup" prints 'ok|ok|hunter2' app reset 'restore format1/backup words' 'get token'
cp "$root/Tests/Fixtures/VaultBackup2" format2
check "and one of format 2" prints 'ok|ok|hunter2' app reset 'restore format2 words' 'get token'
check "files that are slow to protect hold up no other call" prints 'hunter2|ok|0 ' \
    app 'get-while-protecting token' 'open-file slow6' 'read-file 0 1'

machine usual
app 'put token hunter2' 'key signer' 'key guarded right' 'protect notes plain' 'backup everything words' >log
rm -r usual/.local
check "with default options, a backup restores everything once the state folder is gone" prints "[]|ok|hunter2|ok|ok|ok|$size 1" \
    app items 'restore everything words' 'get token' 'signs signer' 'signs guarded right' 'open-file notes' 'read-file 0 1'

machine large
check "an empty vault can be backed up" prints 'ok|ok' app 'backup nothing-yet words' 'restore nothing-yet words'
check "and so can one that is larger than a message" prints 'ok|ok|ok' app 'put-mebibytes 30' 'backup whole words' reset
head -n 3 whole >cut-short
head -n 3 whole | sed '$s/,$/]}/' >ended-early
{ head -n 2 whole && tail -n 1 whole; } >with-a-gap
head -n 2 whole | sed '1s/"format":2/"format":3/; $s/,$/]}/' >later
check "a backup that lacks a piece adds nothing" prints 'damaged|damaged|damaged|damaged|newerFormat|[]' \
    app 'restore '{cut-short,ended-early,with-a-gap,empty,later}' words' items
check "a whole one adds all" prints 'ok|ok' app 'restore whole words' 'has-mebibytes 30'
rm -r whole large

machine fourth
check "200 kills lose no acknowledged write" says '^kept [0-9]{2,} items' app 'kill 200'

machine fifth
writers=()
for writer in {1..8}; do
    steps=()
    for number in {1..12}; do steps+=("put $writer-$number x" "ext set-state $writer-$number y"); done
    app 'attestation-key proof' "${steps[@]}" 'ext assert proof'{,,} >"writer-$writer" &
    writers+=($!)
done
wait "${writers[@]}"
check "eight apps that start at once each get every write acknowledged" test "$(cat writer-* | grep -cx ok)" == 192
check "none is lost" test "$(app items | tr , '\n' | wc -l)" == 97
check "and no counter is used twice" test "$(grep -oh '"counter":[0-9]*' writer-* | sort -u | wc -l)" == 24

((EUID == 0)) || { echo "a full disk: SKIPPED, because that needs root" && exit; }
mkdir small
export -f app
export HOME=$PWD/small
# The mount is in a namespace of its own.
unshare --mount bash -c "mount -t tmpfs -o size=1m small small && app 'put first 1' 'put-large '{a,b,c,d,e} items &&
    { cat /dev/zero >small/filler 2>/dev/null || true; } && app 'ext set-state first x' rekey 'ext get first' &&
    rm small/filler && app migrate 'state first' items" >full 2>&1 || true
paste -sd '|' full >log
check "a full disk refuses writes, and keeps those that it acknowledged" \
    logged '^ok\|ok\|ok\|ok\|storage\|storage\|(\[a,b,c,first\])\|storage\|storage\|1\|ok\|nil\|\1$'
