#!/bin/bash
# Each permission, beside an extension that lacks it, and what helpers log.
set -euo pipefail
# shellcheck source=Tests/EndToEnd/extensions/support.sh
source "$(dirname "$0")/support.sh"

# A system unit's user is not the one who makes these.
umask 0
place=$(mktemp -d /tmp/bulkhead-test-XXXXXX) && chmod 777 "$place"
mkdir "$place"/{readable,writable,other} project other credentials
touch "$place"/{readable,other}/file project/file other/file
ln -s /etc "$place/link"
printf hunter2 | tee credentials/token credentials/other >/dev/null
umask 022
setsid socat -d -d TCP-LISTEN:0,bind=127.0.0.1,fork /dev/null &>server.log &
server=$!
before_finish() { disown -a && kill -KILL -- "-$server" && rm -rf "$place"; }
eventually grep -qs listening server.log
port=$(sed -n 's/.*listening on .*://p' server.log | head -n 1)

ship_helpers
approved none
approved all "$(may readPath /etc/passwd)" "$(may readPath "$place/readable/")" "$(may writePath "$place/writable")" \
    "$(may readPath "$place/link")" "$(may readPath "$place/link/group")" "$(may stateFolder)" "$(may readChosenFolder)" \
    "$(may environmentVariable GREETING)" "$(may credential token)" "$(may network)" "$(may extensionPoint bulkhead.plugin)"
approved writer "$(may writeChosenFolder)" "$(may stateFolder)"
denied() { says '^denied (1|2|13|30|97)$' on "$@"; }
allowed() { prints allowed on "$@"; }

check "a declared file can be read" allowed all read=/etc/passwd
check "not by one that didn't ask, though its point allows it" denied none read=/etc/passwd
check "an undeclared file can't" denied all read=/etc/group
check "a path beneath the point's can be read" allowed all "read=$place/readable/file"
check "but not written" denied all "write=$place/readable/new"
check "nor can its neighbour be read" denied all "read=$place/other/file"
check "a link beneath the point's path leads nowhere" denied all "read=$place/link/group"
check "a writable path can be written" allowed all "write=$place/writable/new"
check "for real" test -e "$place/writable/new"

check "a state folder can be written" allowed all write=STATE/mine
check "and outlasts its helper" allowed all read=STATE/mine
check "another extension has its own" prints 'denied 2' on writer read=STATE/mine
check "and can't read the first one's" denied writer "read=$(on all echo=STATE)/mine"

export GREETING="a \"b\" \$c %d" OTHER=secret
check "a declared variable is passed on, and no other" prints "$GREETING|unset" on all variable=GREETING variable=OTHER
check "and not to one that didn't ask" prints unset on none variable=GREETING

export CREDENTIALS_DIRECTORY=$PWD/credentials
if [[ $launcher != direct ]]; then
    systemctl "$launcher" show -P FragmentPath bulkhead.open.ext.org.test.all@x.service | xargs -I{} mkdir {}.d
    printf '[Service]\nLoadCredential=token:%s/token\nLoadCredential=other:%s/other\n' "$CREDENTIALS_DIRECTORY"{,} \
        >"$(systemctl "$launcher" show -P FragmentPath bulkhead.open.ext.org.test.all@x.service).d/test.conf"
    systemctl "$launcher" daemon-reload
fi
check "a declared credential can be read" prints hunter2 on all credential=token
check "another in the same folder can't" says "has no credential 'other'" on all credential=other
check "nor can one that didn't ask read it" says "has no credential 'token'" on none credential=token

check "with the network, a server can be reached" allowed all "connect=$port"
check "and OpenSSL's authorities found by their usual link" allowed all read=/usr/lib/ssl/certs/ca-certificates.crt
check "but no Unix socket made" denied all unix-socket
check "without it, neither" denied none "connect=$port"

check "a chosen folder can be read" allowed all grant=project read=CHOSEN/file
check "but not written" denied all grant=project write=CHOSEN/new
check "nor left" denied all grant=project read=CHOSEN/../other/file
check "another client doesn't get it" says '^denied' on all grant=project read=CHOSEN/file new-client "read=$PWD/project/file"
check "it can't be writable unless that was asked for" says '^permissionDenied' on all grant-writable=project
check "as it was by this one" allowed writer grant-writable=project write=CHOSEN/new
check "for real" test -e project/new
check "which the host can still grant for reading alone" denied writer grant=project write=CHOSEN/newer
check "one that didn't ask can be granted none" says '^permissionDenied' on none grant=project
mkdir swapped
check "a link that has taken a chosen folder's place isn't followed" says '^launchFailed.*swapped' \
    on all grant=swapped 'shell=rmdir swapped && ln -s other swapped' read=CHOSEN/file
check "a missing folder is named" says "^systemFailure: Can't grant the folder 'absent'" on all grant=absent

check "another point can be called, under its own sandbox" allowed all 'relay=read /etc/group'
check "as its helper's declaration narrows that" denied all 'relay=read /etc/passwd'
check "its crash is explained to the caller, and it is replaced" says '^hi$' on all 'relay=crash boom' 'relay=echo hi'
check "with the message" logged 'Fatal error: boom$'
check "the host refuses a point that wasn't declared" says '^inner permissionDenied.*UsePoint\("bulkhead.signed"' on all 'relay-elsewhere=echo hi'
check "one with no such permission reaches none" says '^inner permissionDenied.*UsePoint.*@Declaration' on none 'relay=echo hi'
cp app/BulkheadPluginHelper app/.caller
check "the tool can stand in for the host" prints '"allowed"' bulkhead call app/.caller perform '["relay", "read /etc/group"]'
check "a callee ends with its caller" eventually has_ended "$(on all relay=pid)"
[[ $launcher != direct ]] || check "a chain without end is cut off" says 'too many helpers' on all relay-forever

write_extension open namesake && sed -i 's/"org.test.namesake"/"org.test.namesake", "name": "BulkheadPluginHelper"/' namesake/*.json
add namesake >log
check "an extension can't take the place of the host's own helper" prints allowed host plugin read=/etc/group
tool remove org.test.namesake >log
check "or take its units away" prints allowed host plugin read=/etc/group

message=$'a\e[2J\n<2>b'
if [[ $launcher == direct ]]; then
    has_all_lines() { [[ $(grep -cs 'forged\|<hash:' lines) == 4 ]]; }
    logs() { eventually has_all_lines | on none "$@" "log=$message" pause &>lines; }
    logs handle-log && cp lines log
    check "a host can take the lines" logged '^org.test.none\|warning\|probe: <private> '
    rm lines && logs && cp lines log
    warning='warning: ' fault='fault: ' error='error: '
else
    on none "log=$message" >log
    journal() { journalctl -o cat -t bulkhead.open.ext.org.test.none >log && [[ $(grep -c 'forged\|<hash:' log) == 4 ]]; }
    eventually journal
    check "levels reach the journal" test "$(journalctl -o cat -t bulkhead.open.ext.org.test.none -p warning..warning | wc -l)" == 1
    check "but none that writes to every terminal" prints_nothing journalctl -o cat -t bulkhead.open.ext.org.test.none -p alert
    warning='' fault='' error=''
fi
check "each line names its process" test "$(grep -c '^.org.test.none [0-9]*] ' log)" -ge 6
check "and the logger's name their call" logged "] $warning"'\[perform\(_:_:\) #1\] probe: '
sed -Ei 's/^(.org.test.none) [0-9]+/\1/; s/\[perform\(_:_:\) #1\] //' log
check "a value is private unless it is public, and stays on its line" \
    grep -qxF "[org.test.none] ${warning}probe: <private> a\\u{1b}[2J\\n<2>b" log
check "a hash is the same only for the same value" test "$(grep -E "^.org.test.none. ${error}probe: <hash:" log | uniq -c | awk '{ printf $1 }')" == 21
check "what is printed can't steer the terminal" grep -qxF "[org.test.none] $fault\\u{1b}[2J" log
check "or pass for another's line" grep -qxF '[org.test.none] bulkhead-supervisor: forged' log
check "debug messages are dropped" lacks unseen log
