#!/bin/bash
# Ordinary programs, libraries and crashes, as root with --system and as an ordinary user with --user: launched directly,
# without namespaces, and then by that manager.
# The scripts in single quotes are for the helper's shell.
# shellcheck disable=SC2016
set -euo pipefail
scope=$1
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/support.sh"

cp "$root"/.build/debug/Bulkhead{WorkshopHost,WorkshopHelper,LesserKernel} app
lesser=$PWD/app/BulkheadLesserKernel
prefix=()
on() { timeout 600 "${prefix[@]}" app/BulkheadWorkshopHost "$@" 2>errors; }
# gives TEXT POINT STEP...: the step succeeds, and its output, with the lines joined by spaces, is that text.
gives() { on "${@:2}" >log && [[ $(paste -sd ' ' log) == "$1" ]]; }
sh_gives() { gives "$1" workshop sh "${@:2}"; }

place=/tmp/bulkhead-workshop
mkdir -p $place/{readable,modules-1,other} && mkdir -m 1777 $place/writable
echo granted >$place/readable/file
echo secret >$place/secret
# It links libraries that the helper doesn't.
module=$(PATH=$PATH:/sbin ldconfig -p | awk '/libsystemd.so.0/ { print $NF }')
cp -L "$module" $place/modules-1/module.so
cp -L "$module" $place/other/module.so
servers=()
serve() {
    (umask 0 && exec python3 -c '
import contextlib, socket, sys
with socket.create_server(sys.argv[1], family=socket.AF_UNIX) as server:
    while True:
        with server.accept()[0] as client, contextlib.suppress(BrokenPipeError):
            client.sendall(b"hello")' "$1") &
    servers+=($!)
    eventually test -S "$1"
}
serve $place/granted.socket
serve $place/other.socket
before_finish() { kill "${servers[@]}" && rm -rf $place ${disk:+"$disk"}; }
# Under with-systemd, every folder but the checkout is in memory.
if [[ $scope == --system ]] && is_thorough; then
    disk=$(mktemp -d "$root/.build/disk-XXXXXX")
    chmod 1777 "$disk" && mount --bind "$disk" /var/tmp
    export TMPDIR=/var/tmp
fi
printf 0123456789 >input
chmod 600 input
mkdir -m 777 uploads uploads/{1..8}
for number in {1..8}; do touch uploads/"$number/$number"; done

mkdir -m 755 models && echo weights >models/file
echo words >words && chmod 644 words
install -m 666 /dev/null journal

sleeps() { grep -qsaP "^sleep\\x00$1" /proc/[0-9]*/cmdline; }
new_marker() { marker=600.$RANDOM$RANDOM; }
escape='(setsid sleep "$(cat "$1")" >/dev/null 2>&1 &)'

# ends_with HOW: a program that has left its session and its parent is running, until HOW ends it.
ends_with() {
    local host
    new_marker && echo "$marker" >marker
    "${prefix[@]}" app/BulkheadWorkshopHost workshop sh "$escape; sleep 600" r:marker >log 2>&1 &
    host=$!
    eventually sleeps "$marker" && "$1" $host || return
    wait $host 2>/dev/null || true
    eventually not sleeps "$marker"
}
kill_host() { kill -KILL "$1"; }
meets_deadline() {
    new_marker
    on workshop hasty "(setsid sleep $marker &); sleep 600" >log < <(
        eventually sleeps "$marker" && eventually not sleeps "$marker" && touch ended
    ) && rm ended && logged '^timedOut'
}

widens_only_own() {
    rm -f $place/writable/{theirs,own} log
    # shellcheck disable=SC2094
    on workshop pause sh "cd $place/writable; (umask 77; touch own theirs); chmod 644 own theirs; stat -c %a own theirs" \
        >log < <(eventually test -s log && install -m 600 /dev/null $place/writable/theirs && echo) || true
    # The first line is a process ID, which can look like a mode.
    [[ $(tail -n +2 log | grep -x '6[04]\{2\}' | xargs) == '644 600' ]]
}

pool='import multiprocessing as m
for way in "fork", "forkserver", "spawn":
    with m.get_context(way).Pool(2) as pool: print(sum(pool.map(abs, range(-9, 0))))
with m.Manager() as manager: print(manager.list([7])[0])'
local_server='import socket
server = socket.create_server("s", family=socket.AF_UNIX); client = socket.socket(socket.AF_UNIX); client.connect("s")
client.send(b"hi"); print(server.accept()[0].recv(2).decode())'
closing_server='import socket
for _ in range(200): socket.socket(socket.AF_UNIX).close()
server = socket.create_server("s", family=socket.AF_UNIX); client = socket.socket(socket.AF_UNIX); client.connect("s")
client.close(); print(len(server.accept()[0].recv(1))); server.close(); print(socket.socket(socket.AF_UNIX).connect_ex("s"))'
epolling_client='import select, socket
client = socket.socket(socket.AF_UNIX); events = select.epoll(); events.register(client)
print(client.connect_ex("none")); client.close(); print(len(events.poll(0)))'
renaming='mkdir a; touch f; python3 -c "import os; os.rename(\"f\", \"a/f\")"'
stuck_client='import socket
server = socket.create_server("s", family=socket.AF_UNIX, backlog=0); first = socket.socket(socket.AF_UNIX); first.connect("s")
print(flush=True); socket.socket(socket.AF_UNIX).connect("s")'

# Through netlink, and then through ioctl on a socket of any kind.
interfaces='import array, fcntl, socket, struct
print(*sorted(name for _, name in socket.if_nameindex()) or ["none"])
room = array.array("B", bytes(4000)); query = struct.pack("iP", len(room), room.buffer_info()[0])
size = struct.unpack("iP", fcntl.ioctl(socket.socketpair()[0], 0x8912, query))[0]
print(*sorted({bytes(room[at:at + 16]).strip(bytes(1)).decode() for at in range(0, size, 40)}) or ["none"])'
lists() { gives "$1" "$2" sh "python3 -c '$interfaces'"; }
use_chosen='exec 2>/dev/null; words=$BULKHEAD_CHOSEN_PATH_words models=$BULKHEAD_CHOSEN_PATH_models
echo entry >>"$BULKHEAD_CHOSEN_PATH_journal"; echo x >>"$words"; touch "$models/new"
echo $(cat "$words" "$models"/* "$models/../input") $(ulimit -n)'

files() {
    : >journal
    check "forks get chosen files and folders, and limits" gives 'words weights 100 words weights 100 1 template' \
        tenants chosen words journal models "$use_chosen"
    check "and write only the one that they may" test "$(cat journal words models/* | xargs)" == 'entry entry words weights'
    check "a program opens its input by name" gives 0123456789 workshop input input cat /dev/stdin
    check "also under a TemporaryDiskLimit" gives 0123456789 rationed input input cat /dev/stdin
    check "a program seeks in a handed file, and writes one" exits 0 on workshop sh 'tail -c 3 "$1" >"$2"' r:input w:output
    check "which reaches the host" test "$(cat output)" == 789
    check "a library does under EnhancedSecurity" exits 0 on equipped copy input output
    check "likewise" cmp input output
    check "a handed file stays out of reach" sh_gives tried 'for path in "$1" /proc/[0-9]*/fd/*; do
        [[ $(stat -Lc %s "$path") == 10 ]] && { ln -sf "$path" link; chmod 666 "$path" link; touch -d @0 "$path" link; echo x >>"$path"; }
        done 2>/dev/null; echo tried' r:input
    check "as its mode, time and size show" test "$(stat -c '%a %s' input)" == '600 10' -a "$(stat -c %Y input)" != 0
    check "tar and cp keep modes and times" sh_gives '750 86400 750 86400' \
        'mkdir a b; echo x >a/f; chmod 750 a/f; touch -d @86400 a/f; tar c -C a f | tar x -C b; cp -a a c; stat -c "%a %Y" b/f c/f'
    check "tar takes another user's archive" sh_gives x 'echo x >f; tar c --owner=1234 f >t; rm f; tar xf t && cat f'
    for point in workshop equipped; do
        check "Foundation sets modes in the $point helper's temporary folder" gives '600 751' $point modes
        check "and in one that it may write" gives '600 751' $point modes $place/writable
    done
    check "a grant under /tmp works, and its neighbour is closed" sh_gives 'granted no' \
        "cat $place/readable/file; cat $place/secret 2>/dev/null || echo no"
    check "a file of /etc that is not on the list is closed" sh_gives 'root no' \
        'head -c 4 /etc/passwd; echo; cat /etc/machine-id 2>/dev/null || echo no'
    check "a mode can't be widened on a file that appears meanwhile" widens_only_own
    check "a program that it has written runs" sh_gives ran 'printf "#!/bin/sh\necho ran" >p; chmod +x p; ./p'
    [[ ! -v disk ]] || check "temporary files are not memory" sh_gives 419430400 'head -c 400M /dev/zero >big; stat -c %s big'
}

processes() {
    check "a closed pipe is an error to the helper" gives 'Broken pipe' bare brokenPipe
    check "and a signal to its programs" sh_gives 141 'yes | true; echo ${PIPESTATUS[0]}'
    check "and to those of Foundation's Process" gives 'status 13' communal process 'kill -PIPE $$; exit 3'
    check "Dispatch can look at its threads" gives 'done' bare dispatch
    check "a program sees itself in /proc, and not the host" sh_gives 'grep 0' \
        'grep ^Name /proc/self/status | cut -f 2; cat /proc/{1,$PPID,'$$'}/cmdline 2>/dev/null | grep -a "Host\|programs.sh" | wc -l'
    check "a shell's listing survives its jobs' signals" sh_gives 0 \
        'sh -c "for n in \$(seq 300); do : & echo /usr/share/common-licenses/*; done" | grep -F "*" | wc -l'
    check "a helper with Network doesn't see the machine's sockets" gives 'grep 0' communal sh \
        'grep ^Name /proc/self/status | cut -f 2; cat /proc/{net,self/net}/unix /proc/1/cmdline 2>/dev/null | grep -a "granted\|Host" | wc -l'
    check "timeout ends its own program" sh_gives 124 'timeout 0.2 sleep 600; echo $?'
    check "job control works" sh_gives '143 143' 'exec 2>/dev/null; set -m; sleep 600 & kill -- -$!; wait $!; echo $?
        sleep 600 & kill $!; wait $!; echo $?'
    check "a signal to its own group spares the helper" refuses '^$' on workshop sh 'echo; kill -KILL 0'
    check "a process outside can't be signalled" sh_gives no "kill -0 $$ 2>/dev/null || echo no"
    check "a deadline ends all that a program started" meets_deadline
    check "and so does the host's death" ends_with kill_host
    check "a program may drop the capabilities that it lacks" sh_gives 0 \
        'python3 -c "import ctypes; print(ctypes.CDLL(None).capset((ctypes.c_uint * 2)(0x20080522, 0), (ctypes.c_uint * 6)()))"'
    check "and gains none" sh_gives -1 \
        'python3 -c "import ctypes; print(ctypes.CDLL(None).capset((ctypes.c_uint * 2)(0x20080522, 0), (ctypes.c_uint * 6)(1, 1)))"'
    check "with Network, it lists the machine's interfaces" lists "$(python3 -c "$interfaces" | xargs)" communal
    check "a fork has none" lists 'none none' tenants
    check "a Unix socket works among its programs" sh_gives hi "python3 -c '$local_server'"
    check "under its ProcessLimit, programs run" gives 8 rationed sh 'for _ in {1..8}; do sleep 0.5 & done; jobs | wc -l; wait'
    check "over it, they fail or the helper ends" refuses 'temporarily unavailable|over its ProcessLimit' \
        on rationed sh 'exec python3 -c "import subprocess; [p.wait() for p in [subprocess.Popen([\"sleep\", \"30\"]) for _ in range(64)]]"'
    check "under its TemporaryDiskLimit, it carries on" gives kept rationed sh 'head -c 7M /dev/zero >a; sleep 1; echo kept'
    check "over it, it is ended" refuses '^helperExited' on rationed sh 'for n in 1 2 3; do head -c 4M /dev/zero >$n; done; sleep 30'
    check "and the error says why" logged 'over its TemporaryDiskLimit'
    check "so do folders too deep to measure" refuses 'over its TemporaryDiskLimit' on rationed sh 'mkdir -p $(printf "a/%.0s" {1..130}); sleep 30'
    check "a connect that waits holds nothing else up" refuses 'over its TemporaryDiskLimit' on rationed sh \
        "python3 -c '$stuck_client' | { read -r; sleep 0.5; touch a; chmod 600 a; head -c 9M /dev/zero >a; sleep 30; }"
    check "files with no name count" refuses 'over its TemporaryDiskLimit' on rationed sh 'exec 9>a; rm a; head -c 9M /dev/zero >&9; sleep 30'
    check "a shared helper with Network runs programs" gives 'one two' communal lines 'echo one; timeout 9 echo two'
    check "and Foundation's Process" gives 'status 3' communal process 'exit 3'
    check "clients with folders share the cap on processes" gives '1 2 3 4 5 6 7 8 in at most 2' uploads uploads "$PWD"/uploads/*
}

apart() {
    check "/tmp and /dev/shm are its own" sh_gives 'a b' 'echo a >/tmp/inside; echo b >/dev/shm/inside; cat /tmp/inside /dev/shm/inside'
    check "files there take the umask, and can be added to" sh_gives '640 a b' \
        'umask 27; echo a >/tmp/f; echo b >>/tmp/f; stat -c %a /tmp/f; cat /tmp/f'
    check "and a named pipe there waits for its reader" sh_gives a 'mkfifo /tmp/p; echo a >/tmp/p & sleep 0.2; cat /tmp/p'
    check "they are not the machine's" test ! -e /tmp/inside -a ! -e /dev/shm/inside
    check "nor the next helper's" sh_gives 0 'ls /tmp/inside /dev/shm/inside 2>/dev/null | wc -l'
    check "tmpfile works with a TemporaryFolder" gives made equipped tmpfile
    check "and not without" gives refused bare tmpfile
    check "its only interface is its loopback" lists 'lo lo' workshop
    check "on which it can look up its own address" sh_gives 127.0.0.1 'getent ahostsv4 127.0.0.1 | head -c 9'
    check "Foundation's Process works" gives 'status 3' workshop process 'exit 3'
    check "so does Python's multiprocessing" sh_gives '45 45 45 7' "python3 -c '$pool'"
}

libraries() {
    check "time zones need no permission" gives 09:00 bare time Asia/Tokyo
    check "the machine's own is right" gives "$(on free time)" bare time
    check "locales need none" gives 1.234,5 bare number de_DE
    check "nor do glibc's" gives C.UTF-8 bare locale C.UTF-8
    check "nor does iconv" gives 82 bare encode IBM850
    check "a module loads with what it links" gives loaded equipped load $place/modules-1/module.so
    check "one beside that folder doesn't" says 'No such file|Permission denied' on equipped load $place/other/module.so
    check "nor one without the permission" says 'No such file|Permission denied' on bare load $place/modules-1/module.so
    if [[ -d /usr/share/fonts ]]; then
        check "Fonts lets it list them" says '^[0-9]+ entries' on equipped list /usr/share/fonts
        check "which it otherwise can't" exits 1 on bare list /usr/share/fonts
    fi
    check "a variable's value stays text" gives '"50% of \"$HOME\";\n%h"' equipped variable WORKSHOP
    check "a granted socket connects" gives hello equipped listen $place/granted.socket
    check "its neighbour doesn't" refuses 'needs the permission UnixSocket' on equipped listen $place/other.socket
}

crashes() {
    for point in bare workshop communal free; do
        check "a crash of the $point helper is reported" refuses '^Crashed with SIGSEGV at address 0x38' on $point crash inCallback
        check "with C's frames among Swift's" grep -qzP '(?s)readHeader.*qsort.*happen' log
    done
    check "a kill is not blamed on memory" refuses 'signal 9' on bare crash kill
    check "of which the error says nothing" lacks memory log
}

everything() { files && processes && libraries && crashes; }

echo "-- directly"
everything
apart
check "the socket that was refused is listening" gives hello free listen $place/other.socket

echo "-- with Landlock alone"
prefix=("$lesser" no-namespaces --)
everything
check "Foundation's Process points to HelperProgram" refuses 'Use HelperProgram' on workshop process true
check "a program that asks is told which folders it may write" sh_gives '. /dev/null' \
    'for path in /tmp /var/tmp . /dev/null; do test ! -w $path || echo $path; done'
check "it has no interfaces" lists 'none none' workshop
check "and doesn't find the machine's in /proc" sh_gives no 'cat /proc/net/if_inet6 2>/dev/null || echo no'
check "/tmp is closed" sh_gives no 'exec 2>/dev/null; echo a >/tmp/inside || echo no'

if ((EUID == 0)); then
    mkdir /opt/bulkhead-workshop && mknod -m 600 /opt/bulkhead-workshop/null c 1 3
    serve /opt/bulkhead-workshop/socket
    bring='import os, socket
os.chdir(os.environ.get("TMPDIR", "/tmp")); os.link("/opt/bulkhead-workshop/socket", "brought"); print("linked")
print(socket.socket(socket.AF_UNIX).connect_ex("brought")); os.unlink("brought")'
    export TMPDIR=/opt/bulkhead-temporary && mkdir $TMPDIR
    check "a socket that it has linked into its own folder stays closed" gives 'linked 1' rationed sh "python3 -c '$bring'"
    check "though it is open to others" gives 'linked 0' free sh "python3 -c '$bring'"
    export TMPDIR=/var/tmp
    check "a device's mode is out of reach" gives 600 rationed sh 'cd /opt/bulkhead-workshop; chmod 666 null 2>/dev/null; stat -c %a null'
    rm -r /opt/bulkhead-{workshop,temporary}
fi

if is_thorough; then
    echo "-- as in Docker"
    prefix=("$lesser" no-namespaces no-borrowing --)
    files
    check "the host's death ends all that a program started" ends_with kill_host
    check "a Unix socket works among its programs" sh_gives hi "python3 -c '$local_server'"
    check "and in a fork" gives hi tenants sh "python3 -c '$local_server'"
    check "each end sees the other close, after many sockets that were never used" sh_gives "0 111" "python3 -c '$closing_server'"
    check "a socket that fails to connect is gone once it is closed" sh_gives '2 0' "python3 -c '$epolling_client'"
    check "another's socket stays closed" sh_gives 1 "python3 -c 'import socket; print(socket.socket(socket.AF_UNIX).connect_ex(\"$place/other.socket\"))'"

    echo "-- with an old Landlock alone"
    prefix=("$lesser" no-namespaces landlock=1 --)
    check "timeout ends its own program" sh_gives 124 'timeout 0.2 sleep 600; echo $?'
    check "a process outside can't be signalled" sh_gives no "kill -0 $$ 2>/dev/null || echo no"
    check "the host's death ends all that a program started" ends_with kill_host
    check "mv takes a file to another folder" sh_gives hi 'mkdir a; echo hi >f; mv f a; cat a/f'
    check "a plain rename's error names the cause" refuses 'before Linux 5.19, none from one folder' on workshop checked "$renaming"
    check "as doctor does" says 'Landlock.*Before Linux 5.19.*EXDEV' "${prefix[@]}" "$root/.build/debug/bulkhead" doctor
    prefix=()
    check "with a later Landlock, that rename works" exits 0 on workshop checked "$renaming"

    echo "-- a file as large as a file may be"
    head -c 1M /dev/zero >exact
    prefix=(prlimit --fsize=1048576)
    check "is a program's input" gives 1048576 workshop input exact sh -c 'cat /dev/stdin | wc -c'
    check "and has a path" sh_gives 1048576 'wc -c <"$1"' r:exact

    echo "-- under another seccomp listener"
    prefix=("$lesser" listener --)
    check "programs run, and can't set modes" sh_gives 'no 124' 'exec 2>/dev/null; touch a; chmod 700 a || echo no; timeout 0.2 sleep 600; echo $?'
    check "its own folder is still writable" exits 0 on workshop sh 'test -w .'
    check "a crash is reported" refuses '^Crashed with SIGABRT' on workshop crash abort
    check "a permission that needs the gate is an error" refuses '^launchFailed.*WSL' on equipped time
    check "a limit still holds" refuses 'over its TemporaryDiskLimit' on rationed sh 'head -c 9M /dev/zero >a; sleep 30'

    echo "-- core dumps"
    prefix=(prlimit --core=1000000)
    check "there are none by default" sh_gives 0 'ulimit -Hc'
    prefix+=(env BULKHEAD_SANDBOX=allow-core-dumps)
    check "an operator can allow them" sh_gives 976 'ulimit -c'
fi

echo "-- as units"
check "install succeeds" exits 0 bulkhead install "$scope" app/BulkheadWorkshopHost
prefix=(env BULKHEAD_LAUNCH=systemd)
everything
apart
is_in_journal() { journalctl -p err -o cat -t BulkheadWorkshopHelper | grep "$1" >/dev/null; }
check "the journal has the address, as an error" eventually is_in_journal 'SIGSEGV at address 0x38'
check "and the backtrace" is_in_journal readHeader
