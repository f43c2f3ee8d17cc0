#!/bin/bash
# follow.sh SCRIPT [BUILD OPTION...]: runs steps that steps.py has written, and ends by printing the folder that they ended in.
set -Eeuo pipefail
root=$(readlink -f "$(dirname "$0")/../../..")
# shellcheck source=Scripts/packages.sh
source "$root/Scripts/packages.sh"
options=("${@:2}")
output=$(mktemp)
exec 3>&1
trap '{ echo "This step failed: $BASH_COMMAND"; tail -n 25 "$output"; } >&3' ERR
trap 'rm "$output"' EXIT

bulkhead() { "$root/.build/debug/bulkhead" "$@"; }

# Each package is built where the samples are, and in the same way, so that Bulkhead isn't compiled again.
swift() {
    [[ $1 != demangle ]] || { command swift "$@"; return; }
    [[ -e .build ]] || ln -s "$samples_build" .build
    (
        unset -f swift
        swiftpm "$1" --scratch-path "$samples_build" --disable-build-manifest-caching "${options[@]}" "${@:2}"
    )
}

# A page's steps under systemd come in a second script, and need this variable from the first.
bin=$(cat bin-path 2>/dev/null || true)
# shellcheck disable=SC1090
source "$1"
[[ -e bin-path ]] || echo "$bin" >bin-path
pwd
