# shellcheck shell=bash
# Sourced by the end-to-end tests that run other scripts, most of them once for each launcher. Those scripts mostly wait,
# and each has its own scratch folder and its own systemd, so three run at a time. The test ends when they all have, and
# fails if one did. Its working directory is the checkout.

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.." || exit
# shellcheck source=Scripts/packages.sh
source Scripts/packages.sh
here=$PWD/Tests/EndToEnd
outputs=$(mktemp -d)

finish() {
    local status=$?
    wait
    [[ ! -e $outputs/failed ]] || status=1
    rm -rf "$outputs"
    exit $status
}
trap finish EXIT

# start COMMAND...: runs the command in the background once there is room, and prints all of its output when it ends.
start() {
    while (($(jobs -pr | wc -l) >= 3)); do wait -n || true; done
    {
        local output=$outputs/$BASHPID began=$SECONDS verdict=passed
        # Bash has a background command ignore Ctrl-C.
        env --default-signal=INT,QUIT "$@" &>"$output" || { verdict=FAILED && touch "$outputs/failed"; }
        echo "== ${*#"$here/"} $verdict in $((SECONDS - began)) s" >>"$output"
        cat "$output"
    } &
}

# start_as_root COMMAND...: the same for a command that needs root. Without root it is skipped.
start_as_root() {
    if ((EUID == 0)); then
        start "$@"
    else
        echo "${*#"$here/"}: SKIPPED, because it needs root"
        [[ -z ${BULKHEAD_REQUIRE_SYSTEMD-} ]] || touch "$outputs/failed"
    fi
}

# start_under SCRIPT LAUNCHER...: starts the script once for each of direct, --system and --user that is named, with that
# word as its argument.
start_under() {
    local launcher
    for launcher in "${@:2}"; do
        case $launcher in
            direct) start "$here/$1" direct ;;
            --system) start_as_root Scripts/with-systemd "$here/$1" --system ;;
            --user) start_as_root Scripts/with-systemd --user "$here/$1" --user ;;
            *) die "there is no launcher '$launcher'" ;;
        esac
    done
}
