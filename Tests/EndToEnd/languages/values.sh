#!/bin/bash
# What Swift makes of a Python helper's values, and what the helper and its child find in the sandbox. The argument names
# the launcher.
set -euo pipefail
scope=$1
# shellcheck source=Tests/EndToEnd/checks.sh
source "$(dirname "$0")/../checks.sh"

chmod 755 .
mkdir app
cp "$samples_build/debug/values" app
code=$root/Tests/EndToEnd/languages/Values/Python
check "the helper is put beside its host" \
    exits 0 "${venv:?}/bin/bulkhead-python" "$code/values_python.py" app --data "$code/greeting.txt"
if [[ $scope != direct ]]; then
    check "it is installed" exits 0 "$root/.build/debug/bulkhead" install "$scope" app/values
    export BULKHEAD_LAUNCH=systemd
fi
check "the host runs" exits 0 timeout 120 app/values
check "dictionaries cross with keys of each kind" logged '^keys: right$'
check "so do empty ones" logged '^empty: right$'
check "and those whose keys are CodingKeyRepresentable" logged '^names: right$'
check "and those in a stream" logged '^stream: right$'
check "collections of numbers fit each of Swift's" logged '^numbers: right$'
check "and fit a tuple" logged '^tuple: right$'
check "the helper reads a file beside its script" logged '^data: right$'
check "its child imports the same packages" logged '^child: right$'
