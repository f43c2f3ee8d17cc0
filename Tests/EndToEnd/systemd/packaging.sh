#!/bin/bash
# The samples under systemd: the service as a .deb, and the thumbnails through a user's manager.
set -euo pipefail
scope=--system
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/support.sh"

unit=org.example.primes.primes.PrimesService
as_member() { setpriv --reuid 65534 --regid users --clear-groups "$@"; }
has_answers() { (($(wc -l <answers) >= $1)); }

export PRODUCTS=$PWD/products
mkdir products
cp "$samples_build"/debug/{primes,primes-status,PrimesService,PrimesWorker} "$root"/.build/debug/bulkhead{,-supervisor} products
check "the sample makes a package" exits 0 "$root/Samples/Service/make-deb" 1.0
rebuild products/PrimesService
check "and a later one" exits 0 "$root/Samples/Service/make-deb" 1.1

check "it installs" exits 0 dpkg -i primes_1.0_*.deb
check "one client counts" says '^168$' as_member primes 1000
check "the other sees that" says '^Answers: 1$' as_member primes-status
check "through the unit" logged "system unit $unit.socket"

python_client() { as_member "$samples_build/varlink/bin/python" client.py "/run/bulkhead/$unit.varlink" "$@"; }
cp "$root/Samples/Service/client.py" .
check "a client in Python calls it, and subscribes" says '^7 13$' python_client 1000 91
check "with the right count" logged '^168$'
check "a typed error keeps its name" refuses "primes.OutOfRange \{'number': -1\}" python_client -1 91
exposure() { systemd-analyze security --no-pager "$1" | sed -n 's/.*: \([0-9.]*\) .*/\1/p' | tail -n 1; }
grep -v broker "/usr/lib/systemd/system/$unit.service" >/etc/systemd/system/brokerless.service && manager daemon-reload
check "using a worker costs the service no exposure" says "^$(exposure brokerless.service)$" exposure $unit.service
echo "     Exposure: service $(exposure $unit.service), broker $(exposure $unit.broker.service), gateway $(exposure $unit.varlink@x.service)"

watchers=()
touch watched-{1..4}
for number in 1 2 3 4; do
    setpriv --reuid 65534 --regid users --clear-groups primes watch >"watched-$number" 2>&1 &
    watchers+=($!)
done
all_have_seen() { for file in watched-?; do (($(grep -c "$2" "$file") >= $1)) || return; done; }
eventually all_have_seen 1 Answers
old=$(manager show -P MainPID "$unit.service")
mapfile -t limits < <(yes 1000 | head -n 300)
: >answers
callers=()
for _ in 1 2; do
    (until [[ -e stop ]]; do as_member primes "${limits[@]}" >>answers 2>&1 || echo failed >>answers; done) &
    callers+=($!)
done
eventually has_answers 300
upgrade_often() {
    for round in {1..20}; do dpkg -i "primes_1.$((round % 2))_"*.deb >log 2>&1 && eventually all_have_seen "$round" restarted || return; done
}
check "it upgrades 20 times, while hosts call and subscribe" upgrade_often
job_is_seen() { as_member primes factor 91 && sleep 0.2 && all_have_seen 1 '^91 = 7 x 13$'; }
check "each subscriber then hears of a job" eventually job_is_seen
check "and none has had a call fail" kill "${watchers[@]}"
check "or says so" lacks '^primes:' watched-1 watched-2 watched-3 watched-4
eventually has_answers $(($(wc -l <answers) + 900))
touch stop
wait "${callers[@]}"
sort -u answers >log
check "every call got its answer" test "$(cat log)" == 168
check "the service was replaced" test "$(manager show -P MainPID "$unit.service")" != "$old"

check "it purges" exits 0 dpkg --purge primes
check "leaving no file" prints_nothing find /usr/libexec /usr/lib/systemd /usr/bin /etc/systemd -name '*primes*'
check "no socket" prints_nothing find /run -ignore_readdir_race -path '/run/bulkhead*primes*'
check "and no unit" prints_nothing manager list-units --plain --no-legend --all --type service,socket '*primes*'

manager start user@0.service
export XDG_RUNTIME_DIR=/run/user/0 HOME=/root BULKHEAD_TOOL=$PRODUCTS/bulkhead
check "the demo runs through a user's manager" exits 0 "$root/Scripts/demo" --systemd
check "it makes the thumbnails" test "$(ls thumbnails)" == "$(ls "$root/Samples/Thumbnails/Images")"
check "and cleans up" prints_nothing find /root /run/user/0 -ignore_readdir_race \
    -path '/root/.config/systemd/*thumbnail*' -o -path '/run/user/0/bulkhead/*thumbnail*'
