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

not() { ! "$@"; }

# says PATTERN COMMAND...: the command's output matches.
says() {
    "${@:2}" >log 2>&1 || true
    logged "$1"
}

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
