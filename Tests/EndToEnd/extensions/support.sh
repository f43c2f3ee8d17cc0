# shellcheck shell=bash
# Sourced by the tests of separate extensions, whose argument is their launcher: direct, --user or --system.

launcher=$1
# shellcheck source=Tests/EndToEnd/checks.sh
source "$(dirname "${BASH_SOURCE[0]}")/../checks.sh"

chmod 755 .
products=$root/.build/debug
export PATH=$products:$PATH
unset SSL_CERT_FILE XDG_{CONFIG,DATA,STATE}_HOME
export XDG_DATA_DIRS=$PWD/share
case $launcher in
    direct) export HOME="$PWD/my home" BULKHEAD_LAUNCH=direct && placement=() ;;
    *) export BULKHEAD_LAUNCH=systemd && placement=("$launcher" --units) ;;
esac
export installed=$HOME/.local/share/bulkhead/extensions
[[ $launcher != --system ]] || installed=/usr/local/lib/bulkhead/extensions

mkdir app
cp "$products"/{BulkheadPluginHost,bulkhead-supervisor} app
host() { timeout 120 app/BulkheadPluginHost "$@"; }
tool() { bulkhead "$1" app/BulkheadPluginHost "${@:2}"; }
add() { tool add "${placement[@]}" "$@"; }

# The host's own helpers, for the tests that need them.
ship_helpers() {
    cp "$products"/{BulkheadPluginHelper,bulkhead-fetch} app
    [[ $launcher == direct ]] || tool install "$launcher" --no-libraries &>log
}

# may KIND [SUBJECT [MORE JSON]]: prints one permission.
may() { printf '{"kind": "%s", "subject": "%s", "reason": "to test"%s}' "$1" "${2-}" "${3:+, $3}"; }

# write_extension POINT NAME PERMISSION...: makes the folder NAME, for the extension org.test.NAME.
write_extension() {
    mkdir -p "$2"
    [[ -e $2/$2 ]] || objcopy --strip-debug "$products/BulkheadPluginHelper" "$2/$2"
    printf '{\n"point": "bulkhead.%s",\n"bundleIdentifier": "org.test.%s",\n"permissions": [%s]\n}\n' \
        "$1" "$2" "$(IFS=, && echo "${*:3}")" >"$2/$2.bulkhead.json"
}

# The key that the point `signed` requires is the first test vector of RFC 8032.
export required=ed25519:d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a
write_required_key() {
    basenc --base16 -d <<<302E020100300506032B6570042204209D61B19DEFFD5A60BA844AF492EC2CC44449C5697B326919703BAC031CAE7F60 |
        openssl pkey -inform DER -out "$1"
}

# approved NAME PERMISSION...: writes, installs and enables an extension of the open point.
approved() { write_extension open "$@" && add "$1" &>log && tool enable "$1" &>log; }

# on NAME STEP...: has the host call that extension.
on() { host open "choose=org.test.$1" "${@:2}"; }

# prints TEXT COMMAND...: the command succeeds, and its standard output is exactly this, with its lines joined by |.
prints() {
    local status=0
    "${@:2}" >output 2>log || status=$?
    cat output >>log
    ((status == 0)) && [[ $(paste -sd '|' output) == "$1" ]]
}
