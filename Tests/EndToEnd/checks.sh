# shellcheck shell=bash
# Sourced by the end-to-end tests. It gives them a scratch folder as their working directory, and counts their checks.

root=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
export root
# shellcheck source=Scripts/packages.sh
source "$root/Scripts/packages.sh"
umask 022
scratch=$(mktemp -d)
cd "$scratch" || exit
passed=0
failed=0

finish() {
    local status=$?
    if declare -F before_finish >/dev/null; then before_finish || true; fi
    rm -rf "$scratch"
    ((status == 0)) || failed=$((failed + 1))
    echo "$(basename "${0%.*}"): $passed passed, $failed failed"
    ((failed == 0)) || exit 1
}
trap finish EXIT

# check NAME COMMAND...: passes if the command succeeds. A failure shows the file `log`.
check() {
    if "${@:2}"; then
        passed=$((passed + 1))
        echo "ok   $1"
    else
        failed=$((failed + 1))
        echo "FAIL $1"
        tail -n 30 log
    fi
}

# exits STATUS COMMAND...: runs the command with its output in `log`.
exits() {
    local status=0
    "${@:2}" >log 2>&1 || status=$?
    ((status == $1))
}

logged() { grep -qE -- "$1" log; }

# False in an emulator, where there is time only for checks that depend on the kernel or on systemd's version.
is_thorough() { [[ -z ${BULKHEAD_TEST_EMULATED-} ]]; }

# not COMMAND...: the command runs, and fails. The shell's statuses for a command that it can't run don't count.
not() {
    local status=0
    "$@" || status=$?
    ((status != 0 && status != 126 && status != 127))
}

# lacks [GREP OPTION...] PATTERN FILE...: the files can be read, and no line of them matches.
lacks() {
    local status=0
    grep -qE "$@" || status=$?
    ((status == 1))
}

# says PATTERN COMMAND...: the command succeeds, and its output matches. The fixtures that take a list of steps print
# each step's error and carry on, so they succeed even when a call fails.
says() { exits 0 "${@:2}" && logged "$1"; }

# refuses PATTERN COMMAND...: the command fails, and its output matches.
refuses() { not "${@:2}" >log 2>&1 && logged "$1"; }

# prints_nothing COMMAND...: the command succeeds, and its standard output is empty.
prints_nothing() {
    local output
    output=$("$@") && [[ -z $output ]]
}

# links PATTERN EXECUTABLE: the name of a library that the executable needs matches.
links() { says "NEEDED.*($1)" readelf --dynamic "$2"; }
does_not_link() { exits 0 readelf --dynamic "$2" && lacks "NEEDED.*($1)" log; }

# has_ended ID: the argument is a process's ID, and that process has exited.
has_ended() { [[ $1 =~ ^[1-9][0-9]*$ ]] && ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }

eventually() {
    local try
    for ((try = 0; try < 600; try++)); do
        if "$@"; then return; fi
        sleep 0.05
    done
    false
}

# Changes an executable's build ID, as rebuilding it would.
rebuild() {
    local offset
    offset=$(readelf -SW "$1" | sed -n 's/.*\.note\.gnu\.build-id *NOTE *[0-9a-f]* \([0-9a-f]*\) .*/\1/p')
    head -c 8 /dev/urandom | dd of="$1" bs=1 seek=$((0x$offset + 16)) conv=notrunc status=none
}
