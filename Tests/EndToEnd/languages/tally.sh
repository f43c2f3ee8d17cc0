#!/bin/bash
# Samples/Languages, under the launcher that the argument names.
set -euo pipefail
scope=$1
# shellcheck source=Tests/EndToEnd/checks.sh
source "$(dirname "$0")/../checks.sh"

bulkhead() { "$root/.build/debug/bulkhead" "$@"; }
tally() { timeout 120 app/tally "$@"; }
install_all() { [[ $scope == direct ]] || bulkhead install "$scope" app/tally; }
prints() { exits 0 tally "${@:2}" && [[ $(<log) == "$1" ]]; }
uppercases() { tally "$1" upper "$2" >result && LC_ALL=C tr '[:lower:]' '[:upper:]' <"$2" | cmp - result; }

chmod 755 .
mkdir app
cp "$samples_build"/debug/tally{,-c} app
: >log
place() { "${venv:?}/bin/bulkhead-python" "$@"; }
cp -R "$root/Samples/Languages/Python" source
check "the Python helper is put beside its host" exits 0 place source/tally_python.py app
if [[ $scope == direct ]]; then
    cp source/tally_python.py source/tally.py
    check "a script with the host's name doesn't replace the host" refuses 'app/tally exists' place source/tally.py app
    mv source/tally.py source/other.py
    check "one with no manifest is told what to write" refuses 'no source/other.bulkhead.json .*"point"' place source/other.py app
    echo '{}' >source/other.bulkhead.json
    check "so is one whose manifest names no point" refuses 'text under "point"' place source/other.py app
    echo 'def' >source/other.py
    check "a syntax error is found at once" refuses 'invalid syntax .other.py, line 1' place source/other.py app
    rm source/other.*
    check "and leaves nothing behind" prints_nothing find app -maxdepth 1 -name 'other*' -o -name '.?*'
fi
check "the helpers are ready to launch" exits 0 install_all
[[ $scope == direct ]] || export BULKHEAD_LAUNCH=systemd

seq 50000 | paste - - - >long.txt
printf 'caf\xc3\xa9\0' >binary
: >empty
for language in c python; do
    check "$language counts text" prints '1 3 12' $language text $' café  a\nb '
    check "$language reads a file" prints "$(wc <long.txt | xargs)" $language file long.txt
    check "$language reads a pipe" prints '2 2 4' $language file <(printf 'a\nb\n')
    check "$language throws a typed error" refuses 'binary is not text: it has a NUL at byte 5$' tally $language file binary
    for file in binary empty long.txt; do
        check "$language takes and returns a buffer ($file)" uppercases $language $file
    done
done
check "python streams, beyond one window of credit" prints "$(seq 5000)" python words "$(seq 5000)"
check "c says what it lacks" refuses "Can't call 'words\(in:\)': the helper has no such method" tally c words a

# A helper that tries a file and a socket, and says how that went.
cat >attempts.py <<'END'
import socket
results = []
for attempt in (lambda: open("/etc/passwd"), socket.socket):
    try:
        attempt()
        results.append("allowed")
    except OSError:
        results.append("denied")
raise SystemExit(" ".join(results))
END
cp attempts.py source/tally_python.py
check "placing a helper again replaces it" exits 0 place source/tally_python.py app
check "unconfined, Python can open a file and a socket" refuses '^allowed allowed$' app/tally_python
install_all &>/dev/null
check "as a helper, it can do neither" refuses 'denied denied$' tally python text a
