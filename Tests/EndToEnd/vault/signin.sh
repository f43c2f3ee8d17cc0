#!/bin/bash
# The sample's app enrols and exits, and its socket-activated extension then signs in.
set -euo pipefail
# shellcheck source=Tests/EndToEnd/checks.sh
source "$(dirname "$0")/../checks.sh"

mkdir app
cp "$samples_build"/debug/{enrol,sign-in,signin-server,SignInExtension,bulkhead-vault,bulkhead-fetch} app
check "its helpers are installed" exits 0 "$root/.build/debug/bulkhead" install --user --no-libraries app/enrol
check "with no warning" lacks '^bulkhead:' log
export BULKHEAD_LAUNCH=systemd
app/signin-server &>server.log &
server=$!
before_finish() { kill "$server"; }
eventually grep -qs http server.log
url=$(head -n 1 server.log)

check "before the app has run, the extension can't sign in" refuses 'has to open its vault first' app/sign-in
check "the app enrols" says '^Enrolled the device' app/enrol "$url" ada
device=$(grep -o '[0-9A-F-]\{36\}' log)
check "then the extension signs in, as the same device" says "^Signed in as ada on $device, for the first time" app/sign-in
check "and again, with its session state" says 'with a new session in place of' app/sign-in
check "the server saw the extension" grep -q 'org.example.signin.SignInExtension, counter 2' server.log
check "the app can enrol again" says '^Enrolled the device' app/enrol "$url" grace
check "which the extension follows" says '^Signed in as grace' app/sign-in
