#!/bin/bash
# Signatures, points that require them, and when an approval lapses.
set -euo pipefail
# shellcheck source=Tests/EndToEnd/extensions/support.sh
source "$(dirname "$0")/support.sh"

write_required_key right.key
check "a key from OpenSSL has the public half that the RFC gives" prints "$required" bulkhead keygen --show right.key
other=$(bulkhead keygen other.key)
check "a new key is its owner's alone" test "$(stat -c %a other.key)" == 600
check "OpenSSL reads it" test "ed25519:$(openssl pkey -in other.key -pubout -outform DER | tail -c 32 | od -An -v -tx1 | tr -d ' \n')" == "$other"
check "it is never overwritten" exits 1 bulkhead keygen other.key
sign() { bulkhead sign --key "$1.key" "$2/$2" &>log; }

write_extension signed tool
mkdir tool/x.resources && echo one >tool/x.resources/data
sed -i 's/"permissions"/"resources": ["x.resources"], &/' tool/tool.bulkhead.json
check "an unsigned one is refused" refuses "it is not signed, and must be signed with $required" add tool
sign other tool
check "so is one with the wrong key" refuses "it is signed with the key $other, and must" add tool
check "verify takes any key" exits 0 bulkhead verify tool/tool
check "unless it is told which" exits 1 bulkhead verify --key "$required" tool/tool
sed -i "s/$other/$required/" tool/tool.signature
check "naming another's key is no use" refuses 'not made by the key that it names' add tool
sign right tool
check "a digest is b2sum's" grep -q "$(b2sum -l 256 <tool/tool | cut -d ' ' -f 1)" tool/tool.signature
check "the right key is accepted" exits 0 add tool
check "and still needs approval" says '^notApproved' host signed echo=hi
check "with which it runs" prints hi host signed enable=org.test.tool echo=hi

cp app/BulkheadPluginHost app/mate && bulkhead sign --key right.key app/mate >log
check "a shared helper knows a host of its own team" prints allowed app/mate signed check-caller=team
check "from another" says "^peerRefused.*must be signed with the key $required" host signed check-caller=team
rm app/mate

approved caller "$(may extensionPoint bulkhead.signed)"
check "an extension that another helper calls is ended when it is turned off" says '^inner notApproved' \
    on caller 'relay-elsewhere=echo hi' 'relay-elsewhere-until-refused=echo hi' pause \
    < <(eventually grep -qsx hi log && tool disable tool >/dev/null)
tool enable tool >log && tool remove caller >log

place=$installed/bulkhead.signed/org.test.tool
# altered PATTERN COMMAND: the installed copy is refused after the command, and runs again once it is reinstalled.
altered() {
    [[ $launcher == direct ]] || systemctl "$launcher" stop bulkhead.signed.ext.org.test.tool.service 2>/dev/null
    (cd "$place" && eval "$2") && says "^invalidExtension.*$1" host signed echo=hi && add tool &>log && prints hi host signed echo=hi
}
check "an altered executable is refused" altered 'its executable has been altered' 'printf x | dd of=tool bs=1 seek=9 conv=notrunc status=none'
check "and an altered manifest" altered 'its manifest has been altered' 'echo >>tool.bulkhead.json'
check "and an altered resource" altered "'x.resources/data' has been altered" 'echo two >x.resources/data'
check "and an added one" altered "'x.resources/more' has been added" 'touch x.resources/more'
check "and a removed one" altered "'x.resources/data' has been removed" 'rm x.resources/data'
check "and a library put beside it" altered "'libm.so.6' has been added" "cp $(ldd tool/tool | grep -o '/[^ ]*/libm.so.6') ."
check "and a removed signature" altered 'it is not signed' 'rm tool.signature'

if [[ $launcher != direct ]]; then
    check "a shared helper that was started from another file is refused" says '^invalidExtension.*another file' \
        host signed "shell=cp tool/tool '$place/.copy' && mv '$place/.copy' '$place/tool'" echo=hi

    mkdir stubborn
    echo '#include <unistd.h>
        int main(void) { for (char c; read(3, &c, 1) == 1 && write(3, &c, 1) == 1;) {} }' | clang -x c - -o stubborn/stubborn
    write_extension signed stubborn && sign right stubborn && add stubborn >log && tool enable stubborn >log
    unit=bulkhead.signed.ext.org.test.stubborn.service
    settings=$(systemctl "$launcher" show -P FragmentPath "$unit")
    sed -i 's/_MS=[0-9]*/_MS=1/' "$settings" && systemctl "$launcher" daemon-reload
    has_state() { [[ $(systemctl "$launcher" show -P ActiveState "$unit") == "$1" ]]; }
    app/BulkheadPluginHost signed choose=org.test.stubborn echo=hi &>stubborn.log &
    check "a shared helper that never exits starts" eventually has_state active
    tool disable stubborn >log
    check "and is ended once it has been turned off" eventually has_state inactive
    wait $!
fi

upgrade() { sign "$1" free && add free &>log; }
write_extension open free && upgrade other && tool enable free &>log
echo >>free/free && upgrade other
check "a signed upgrade keeps its approval" prints hi on free echo=hi
mkdir next && cp -R free next && (cd next && echo >>free/free && bulkhead sign --key ../other.key free/free >/dev/null)
upgrades="for from in {,,,}{next/,}free; do bulkhead add app/BulkheadPluginHost ${placement[*]} \$from >/dev/null; done"
check "and upgrades fail no call of a running host" prints hi on free "call-during=$upgrades" echo=hi
write_extension open free "$(may stateFolder)" && upgrade other
check "unless its permissions change" says '^notApproved.*its permissions have changed' host open echo=hi
check "which the user can approve" prints allowed host open enable=org.test.free write=STATE/mine
sed -i 's/"permissions"/"trackingHosts": ["ads.example.org"], &/' free/free.bulkhead.json && upgrade other
check "or its use of data" says '^notApproved.*its use of data has changed' host open echo=hi
check "which keeps its state" prints allowed host open enable=org.test.free read=STATE/mine
upgrade right
check "or its key" says '^notApproved.*its signing key has changed' host open echo=hi
check "and another key doesn't get the first one's state" prints 'denied 2' host open enable=org.test.free read=STATE/mine
