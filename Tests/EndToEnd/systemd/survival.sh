#!/bin/bash
# A host outlives a helper that runs away, and leaves nothing behind when it is killed itself. It runs as root with
# --system and as an ordinary user with --user: directly, without namespaces, and then under that manager.
# The scripts in single quotes are for the helper's shell.
# shellcheck disable=SC2016
set -euo pipefail
scope=$1
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/support.sh"

cp "$root"/.build/debug/Bulkhead{WorkshopHost,WorkshopHelper} app
prefix=()
on() { timeout 600 "${prefix[@]}" app/BulkheadWorkshopHost "$@"; }
# within PROPERTY STEP...: the host has 250 MiB, and is in a control group with that limit.
within() {
    BALLAST=250 timeout 600 systemd-run "$scope" --quiet --scope --property "$1" "${carry_on[@]}" "${prefix[@]}" app/BulkheadWorkshopHost "${@:2}"
}
# On a slow machine the kernel may get to a helper before its gate does, and a newer manager would then stop the scope.
carry_on=(--property OOMPolicy=continue)
systemd-run "$scope" --quiet --scope "${carry_on[@]}" true 2>/dev/null || carry_on=()
# A user's manager can limit memory only on version 2 of control groups.
has_cgroups() { [[ $scope == --system || -e /sys/fs/cgroup/cgroup.controllers ]]; }

# paused ACTION POINT STEP...: starts a helper, and runs ACTION with the host's ID and the helper's before taking that step.
# Its status is that of ACTION, and the step's output is left in `log`.
paused() {
    local host helper status=0
    rm -f input log && mkfifo input
    "${prefix[@]}" app/BulkheadWorkshopHost "$2" pause "${@:3}" <input >log 2>&1 &
    host=$!
    exec 8>input
    eventually test -s log && read -r helper <log && "$1" $host "$helper" || status=$?
    exec 8>&-
    wait $host 2>/dev/null || true
    return $status
}

allocate='exec python3 -c "import itertools; kept = [b\"x\" * (1 << 20) for _ in itertools.count()]"'
multiply='exec python3 -c "
import contextlib, os, time
while True:
    with contextlib.suppress(OSError):
        if os.fork() == 0: time.sleep(600)"'
for_memory='^helperExited.*(using up the memory|had run out of memory)'

declared_limits() {
    for kind in shared files buffers; do
        check "it may have $kind memory within its MemoryLimit" says '^held 100$' on bare hoard "$kind 100"
        check "and not beyond it" refuses 'memory limit of 256 MiB|count towards its MemoryLimit' on bare hoard "$kind 900"
    done
    check "its programs' memory counts together" refuses 'memory limit of 256 MiB' on workshop sh \
        'for _ in 1 2 3; do python3 -c "import time; kept = b\"x\" * (150 << 20); time.sleep(3)" || kill -KILL $(cut -d " " -f 4 /proc/$PPID/stat) & done; wait'
    check "but not twice after a fork" says '^kept$' on workshop sh \
        'python3 -c "import os, time; kept = b\"x\" * (150 << 20); os.fork(); os.fork(); time.sleep(1)" && echo kept'
    check "nor while it starts a program" says '^kept$' on workshop sh \
        'python3 -c "import os; kept = b\"x\" * (200 << 20); [os.system(\"true\") for _ in range(200)]" && echo kept'
    check "nor does a memfd that its host hands over" says '^held$' python3 -c 'import os, sys
os.dup2(os.memfd_create("handed"), 0); os.posix_fallocate(0, 0, 400 << 20); os.execvp(sys.argv[1], sys.argv[1:])' \
        "${prefix[@]}" app/BulkheadWorkshopHost bare hold
    check "nor does a buffer that its host has made" says '^102400$' on bare buffer 400
}

no_limits() {
    check "the kernel would kill a helper first" says '^1000$' on plain sh 'cat /proc/self/oom_score_adj'
    check "and not its host" paused has_usual_score plain pid
    has_cgroups || return 0
    check "a job that fits beside its host runs" says '^held 60$' within MemoryMax=400M plain hoard 'private 60'
    for kind in private shared; do
        check "a helper that takes $kind memory without end is what dies" refuses "$for_memory" within MemoryMax=400M plain hoard "$kind 9000"
    done
    check "an unconfined one too" refuses "$for_memory" within MemoryMax=400M free hoard 'private 9000'
    check "and the host outlives such a program" refuses '^helperExited.*memory|Killed' within MemoryMax=400M plain sh "($allocate)"
    check "a job with many programs runs" says '^100$' within TasksMax=300 plain sh 'for _ in {1..100}; do sleep 1 & done; jobs | wc -l; wait'
    check "a helper that forks without end is what dies" refuses '^helperExited.*processes and threads' within TasksMax=300 plain sh "$multiply"
    check "also when others have since taken some of its room" refuses '^helperExited.*processes and threads' \
        systemd-run "$scope" --quiet --scope --property TasksMax=300 "${prefix[@]}" bash -c '
            { sleep 2; for _ in {1..100}; do sleep 5 & done >/dev/null; echo; } | app/BulkheadWorkshopHost plain pause sh "$0"' "$multiply"
}
has_usual_score() { [[ $(<"/proc/$1/oom_score_adj") == "$(</proc/self/oom_score_adj)" ]]; }

small_disk() {
    check "a job with room for its files runs" says '^kept$' on plain sh 'head -c 24M /dev/zero >a; sleep 1; echo kept'
    check "a helper that fills its temporary folder is what dies" refuses '^helperExited.*free space' on plain sh 'yes >a; sleep 30'
    check "and one that fills it with empty files" refuses '^helperExited.*free inodes' on plain sh 'touch {1..3000}; sleep 30'
}

run_out_elsewhere() {
    local status=0
    systemd-run "$scope" --quiet --scope --property MemoryMax=32M --property MemorySwapMax=0 bash -c "$allocate" || status=$?
    ((status > 128))
} 2>/dev/null
blame() {
    has_cgroups || return 0
    check "another process runs out of memory" paused run_out_elsewhere bare crash kill
    check "a helper is killed after that" logged 'signal 9'
    check "and the error doesn't blame its limit" lacks memory log
}

gate_switches() { cat /dev/null "$(grep -lx bulkhead-gate /proc/"$1"/task/*/comm | sed 's/comm$/status/')" | grep ctxt; }
is_still() {
    local before
    before=$(gate_switches "$1") && sleep 1 && [[ $(gate_switches "$1") == "$before" ]]
}
becomes_still() { eventually is_still "$1"; }

has_upload() { grep -rqs 'private words' "$TMPDIR"; }
is_clean() { prints_nothing ls -A "$TMPDIR"; }
leaves_nothing() {
    echo 'private words' >upload
    "${prefix[@]}" app/BulkheadWorkshopHost plain sh 'sleep 600' r:upload &>log &
    eventually has_upload && eventually has_sweeper && kill "-$1" $! || return
    wait $! 2>/dev/null || true
    eventually is_clean
}
has_sweeper() { grep -qsaP "^flock.*bulkhead-sweeper\\x00$TMPDIR/" /proc/[0-9]*/cmdline; }
# Each limit fails the launch at another step, until one is enough.
fails_cleanly() {
    local count failures=0
    for count in {8..40}; do
        "${prefix[@]}" prlimit "--nofile=$count" app/BulkheadWorkshopHost plain pid &>log && break
        is_clean || return 1
        if logged '^launchFailed'; then failures=$((failures + 1)); fi
    done
    ((failures > 0 && count < 40))
}

directly() {
    no_limits
    blame
    check "an idle helper's gate doesn't wake" paused becomes_still plain pid
    prefix+=(env "BULKHEAD_SANDBOX=no-cgroup${1:+,$1}")
    declared_limits
    check "nor does the gate of one with a MemoryLimit" paused becomes_still bare hoard 'shared 900'
    check "a helper that has been idle is still watched" logged 'memory limit of 256 MiB'
    local -x TMPDIR=$PWD/temporary
    mkdir -p "$TMPDIR"
    for signal in TERM KILL; do check "a host that SIG$signal ends leaves no upload behind" leaves_nothing $signal; done
    ! is_thorough || check "nor does a launch that runs out of descriptors leave a folder" fails_cleanly
    ((EUID == 0)) || return 0
    mount -t tmpfs -o size=64M,nr_inodes=2000 small "$TMPDIR"
    small_disk
    umount "$TMPDIR"
}

echo "-- directly"
directly
echo "-- without namespaces"
prefix=(env BULKHEAD_SANDBOX=no-namespaces)
directly no-namespaces
prefix=()

if has_cgroups; then
    check "a program that its scope kills for memory leaves the helper running" says '^137$' on workshop sh \
        '{ python3 -c "import mmap; kept = [mmap.mmap(-1, 1 << 20) for _ in range(900)]; [m.write(bytes(1 << 20)) for m in kept]"; } 2>/dev/null; echo $?'
fi

if ((EUID == 0)); then
    echo "-- system folders"
    save() { echo 'saved = 1' >"$1.new" && mv "$1.new" "$1" && sleep 0.5; }
    save_unrelated() { sleep 0.3 && save /etc/bulkhead-unrelated.conf && cp /etc/group{,.new} && mv /etc/group{.new,}; sleep 0.5; }
    paused save_unrelated workshop pid
    check "saving files in /etc takes no client's helper" test "$(grep -cx "$(head -n 1 log)" log)" == 2
    install -D -m 600 <(echo secret) /etc/bulkhead-app/secret
    install -D -m 600 <(echo secret) /etc/ssl/certs/bulkhead.key
    install -D -m 755 /bin/echo /opt/bulkhead-app/bin/greet
    for path in /etc/bulkhead-app/secret /etc/ssl/certs/bulkhead.key /opt/bulkhead-app/bin/greet; do
        check "an unconfined helper reads $path" exits 0 on free sh "cat $path >/dev/null"
        check "and a default-level one doesn't" exits 1 on plain sh "cat $path >/dev/null"
    done
    install -m 644 <(echo public) /etc/ssl/certs/bulkhead.pem
    check "a public file beside a private one can be read" says '^public$' on plain sh 'cat /etc/ssl/certs/bulkhead.pem'
    mkdir -p /usr/local/lib/bulkhead-{app/bin,other} && cp -R app/. /usr/local/lib/bulkhead-app/bin
    echo text | tee /usr/local/lib/bulkhead-{app,other}/.env >/dev/null
    for layers in '' no-namespaces; do
        check "an application among the system's libraries keeps its own files${layers:+, with $layers}" refuses '^/usr/local/lib/bulkhead-other/.env$' \
            env BULKHEAD_SANDBOX=$layers /usr/local/lib/bulkhead-app/bin/BulkheadWorkshopHost plain sh 'grep -ls text /usr/local/lib/bulkhead-{app,other}/.env'
        check "as its helper shows" lacks bulkhead-app log
        # The helper's shell can't see the program if there are namespaces, and otherwise can't run it.
        unrunnable=127
        [[ -z $layers ]] || unrunnable=126
        check "a program in /opt doesn't run${layers:+, with $layers}" exits $unrunnable \
            env BULKHEAD_SANDBOX=$layers "$root/.build/debug/bulkhead" explain -- app/BulkheadWorkshopHost plain sh /opt/bulkhead-app/bin/greet
        check "and explain names the permission for it" logged 'ProgramFolder\("/opt/bulkhead-app"'
    done
    rm -r /etc/bulkhead-{app,unrelated.conf} /etc/ssl/certs/bulkhead.{key,pem} /opt/bulkhead-app /usr/local/lib/bulkhead-{app,other}
fi

# Only in a machine of its own can it set a collector.
if [[ -w /proc/sys/kernel/core_pattern ]] && ! is_thorough; then
    pattern=$(</proc/sys/kernel/core_pattern)
    echo "|/bin/dd of=$PWD/dump count=1" >/proc/sys/kernel/core_pattern
    on plain sh 'ulimit -c 0; kill -SEGV $$' &>log || true
    prlimit --core=0 app/BulkheadWorkshopHost bare crash abort &>log || true
    check "a collector gets no dump of a helper or its program" test ! -e dump
    BULKHEAD_SANDBOX=allow-core-dumps on bare crash abort &>log || true
    check "unless an operator allows it" eventually test -s dump
    echo "$pattern" >/proc/sys/kernel/core_pattern
fi

echo "-- as units"
check "install succeeds" exits 0 bulkhead install "$scope" app/BulkheadWorkshopHost
prefix=(env BULKHEAD_LAUNCH=systemd)
declared_limits
blame
check "the kernel would kill a helper first" says '^1000$' on plain sh 'cat /proc/self/oom_score_adj'
unit=bulkhead.plain.BulkheadWorkshopHelper
if has_cgroups; then
    drop_in $unit@.service MemoryMax=200M TasksMax=300
    check "a job that fits in its unit runs" says '^held 60$' on plain hoard 'private 60'
    check "a helper that takes memory without end is what dies" refuses "$for_memory" on plain hoard 'private 9000'
    check "and one that forks without end" refuses '^helperExited.*(processes and threads|memory)' on plain sh "$multiply"
fi
if ((EUID == 0)); then
    drop_in $unit@.service TemporaryFileSystem=/small:size=64M,nr_inodes=2000,mode=1777 Environment=TMPDIR=/small
    small_disk
fi

socket=$(manager show -P FragmentPath $unit.socket)
sed -i /^Version=/d "$socket"
check "a unit of an earlier version is refused" refuses '^launchFailed.*version 1, and this host needs version 2. Run `bulkhead install` again' on plain pid

prefix=()
rebuild app/BulkheadWorkshopHelper
check "a shared point uses its unit, though that runs another build" says 'is shared, so its unit serves' on communal pid
check "so that two hosts have one helper" says "^$(tail -n 1 log)$" on communal pid
