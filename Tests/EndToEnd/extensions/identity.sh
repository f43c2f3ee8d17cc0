#!/bin/bash
# XPCPeerRequirement on listeners, sessions and single methods, and on helpers under either launcher.
set -euo pipefail
# shellcheck source=Tests/EndToEnd/extensions/support.sh
source "$(dirname "$0")/support.sh"

program=$PWD/app/BulkheadPluginHost
key=$(bulkhead keygen team.key)
bulkhead keygen other.key >/dev/null
for name in mate stranger unsigned altered; do objcopy --strip-debug "$program" "app/$name"; done
bulkhead sign --key team.key "$program" app/mate app/altered >log
bulkhead sign --key other.key app/stranger >log
printf x | dd of=app/altered bs=1 seek=9 conv=notrunc status=none

listeners=(listen=any "listen=mine,user:$EUID" 'listen=anothers,user:12345' 'listen=team,team' 'listen=mate,team:mate')
mkfifo input
# This makes the folder that all sockets share, which a strict umask must not close to other users.
(umask 077 && exec "$program" plugin "${listeners[@]}" 'shell=touch ready' pause) <input &>listener.log &
exec 9>input
eventually test -e ready

# passes REQUIREMENT COMMAND...: the command, as a client, meets one method's requirement.
passes() { prints allowed "${@:2}" plugin open=any "check-caller=$1"; }
fails() { says "^peerRefused: 'perform.*' was refused. The peer must" "${@:2}" plugin open=any "check-caller=$1"; }

check "a listener takes the right user" prints allowed host plugin open=mine echo=
check "and not a wrong one" says 'must run as user 12345' host plugin open=anothers echo=
check "a listener takes its own team" prints allowed app/mate plugin open=team echo=
for name in stranger unsigned altered; do
    check "and refuses: $name" says "must be signed with the key $key" "app/$name" plugin open=team echo=
done
check "an identifier can be required too" prints allowed app/mate plugin open=mate echo=
check "which another of the team lacks" says "as 'mate'" host plugin open=mate echo=

check "a session takes the right listener" prints allowed app/mate plugin "open=any,team+executable:$program" echo=
check "and not another executable" says '^peerRefused' app/mate plugin "open=any,executable:$PWD/app/mate" echo=
check "an unsigned program has no team" says '^peerRefused.*no valid signature' app/unsigned plugin open=any,team echo=

check "a method takes the right executable" passes "executable:$PWD/app/mate" app/mate
check "and not a copy" fails "executable:$PWD/app/mate" app/unsigned
check "while other methods are open to that" prints allowed app/unsigned plugin open=any echo=
check "a method takes the right key" passes "key:$key" app/mate
check "and not another" fails "key:$key" app/stranger
check "either of two will do" passes "user:12345|key:$key" app/mate
check "but not for both" fails "user:12345+key:$key" app/mate

kind=$([[ $launcher == --system ]] && echo system || echo session)
opposite=$([[ $launcher == --system ]] && echo session || echo system)
in_unit() { systemd-run "$launcher" --quiet --pipe --wait --collect --unit "$1" "$program" "${@:2}"; }
check "a method takes the right unit" passes "$kind:client.service" in_unit client
check "and not another" fails "$kind:client.service" in_unit impostor
check "nor one of that name under the other manager" fails "$opposite:client.service" in_unit client
check "a template takes its instances" passes "$kind:client@.service" in_unit client@a

cp "$products/BulkheadPluginHelper" app && bulkhead sign --key team.key app/BulkheadPluginHelper >log
mv app/BulkheadPluginHelper.signature . && ship_helpers && mv BulkheadPluginHelper.signature app
for launch in direct systemd; do
    launched() { BULKHEAD_LAUNCH=$launch "$@"; }
    check "a $launch helper takes a host of its own team" prints allowed launched app/mate plugin check-caller=team:mate
    for name in stranger unsigned altered; do
        check "and refuses: $name" says "^peerRefused.*must be signed with the key $key\.$" launched "app/$name" plugin check-caller=team
    done
    check "a helper that calls another is judged as itself" says "^inner peerRefused.*as 'mate'" \
        launched app/mate plugin 'relay=check-caller team:mate'
    check "and is of the team" prints allowed launched app/stranger plugin 'relay=check-caller team'
    caller=user:$EUID
    check "a $launch helper takes the right user" prints allowed env BULKHEAD_LAUNCH=$launch "$program" plugin "check-caller=$caller"
    check "and not a wrong one" says '^peerRefused' env BULKHEAD_LAUNCH=$launch "$program" plugin check-caller=user:12345
    check "and refuses where its sandbox hides the fact" says "^peerRefused.*can't be established" \
        env BULKHEAD_LAUNCH=$launch "$program" plugin "check-caller=executable:$program"
done

if [[ $launcher == --system ]]; then
    chmod 666 /run/bulkhead/services/*
    as() { setpriv --reuid "$1" --regid "$2" --groups "$3" "$program" "${@:4}"; }
    check "another user is refused by a listener" says 'must run as user 0' as 12345 100 200 plugin open=mine echo=
    check "and taken by one that wants it" prints allowed as 12345 100 200 plugin open=anothers echo=
    check "a primary group counts" passes group:100 as 12345 100 200
    check "so does a supplementary one" passes group:200 as 12345 100 200
    check "and no other" fails group:300 as 12345 100 200
fi
