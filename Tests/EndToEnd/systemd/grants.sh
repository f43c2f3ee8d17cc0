#!/bin/bash
# Granted files that are replaced, and credentials, under the launcher that the argument names. It changes /etc.
set -euo pipefail
# shellcheck source=Tests/EndToEnd/extensions/support.sh
source "$(dirname "$0")/../extensions/support.sh"

place=$(mktemp -d /tmp/bulkhead-test-XXXXXX) && chmod 755 "$place"
before_finish() { rm -rf "$place"; }
touch "$place"/{file,neighbour}
cp "$products/BulkheadPluginHelper" app
[[ $launcher == direct ]] || tool install "$launcher" --no-libraries &>log
approved reader "$(may readPath "$place/file")" "$(may network)" "$(may extensionPoint bulkhead.plugin)" "$(may credential token)"

# afresh PATH STEP: the step is denied the file, whose mode closes it, until a copy that is open has been renamed over it.
afresh() {
    cp "$1" "$1.new" && chmod 0 "$1"
    on reader "$2" "shell=mv $1.new $1" "until-allowed=$2" "read=$place/neighbour" >log 2>&1
    [[ $(paste -sd '|' log) =~ ^denied\ 13\|allowed\|denied\ (2|13)$ ]]
}
check "a file that is saved by rename is read afresh, and its neighbour never" afresh "$place/file" "read=$place/file"
if ((EUID == 0)); then
    rm -f /etc/resolv.conf && touch /etc/resolv.conf
    check "so is the resolver's" afresh /etc/resolv.conf read=/etc/resolv.conf
    check "and one of a helper that another helper calls" afresh /etc/group 'relay=read /etc/group'
fi

case $launcher in
    direct)
        touch source && mount --bind source "$place/file"
        check "a file that is a bind mount can be read" prints allowed on reader "read=$place/file"
        touch newer && mv newer source
        check "also once its source has been replaced" prints allowed on reader "read=$place/file"
        check "and its neighbour still can't" says '^denied' on reader "read=$place/neighbour"
        umount "$place/file"

        cp "$products"/Bulkhead{ProbeHost,StandardHelper} app
        cp /etc/group /etc/group.new
        check "root's default-level helper reads a file in /etc afresh" prints '0|readable' app/BulkheadProbeHost standard \
            'attempt={"read":{"_0":"/etc/group"}}' 'shell=chmod 0 /etc/group && mv /etc/group.new /etc/group' await-read=/etc/group
        ;;
    *)
        check "a unit starts without its credential" says "has no credential 'token'" on reader credential=token
        store=/etc/credstore
        [[ $launcher == --system ]] || store=$HOME/.config/credstore
        mkdir -p "$store" && printf hunter2 >"$store/token"
        check "and finds it in its manager's store" prints hunter2 on reader credential=token
        ;;
esac
