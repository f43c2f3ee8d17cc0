#!/bin/bash
# Finding, approving, installing and removing separate extensions.
set -euo pipefail
# shellcheck source=Tests/EndToEnd/extensions/support.sh
source "$(dirname "$0")/support.sh"

folder=$installed/bulkhead.open
install=install${launcher#direct}
files() { find "$HOME"/.{config,local} /usr/local/lib/{bulkhead,systemd} -type f -o -type l 2>/dev/null | sort || true; }
before=$(files)

check "with none installed, the error says so" says '^helperNotFound.*no extension is installed' host open echo=hi
write_extension open one
check "a monitor sees one come, in folders that didn't exist" prints '0/0/0|0/1/0' \
    host open counts "shell=bulkhead add ${placement[*]} app/BulkheadPluginHost one >&2" await-counts=0/1/0
check "its files are there" test "$(files)" != "$before"
check "it is refused until it is approved" says "^notApproved: The extension 'org.test.one' needs approval" host open echo=hi
check "the tool's list says so" says '^bulkhead.open +one +[a-z]+ +unapproved' tool list
check "a monitor sees the tool approve it" prints '0/1/0|1/0/0' \
    host open counts 'shell=bulkhead enable app/BulkheadPluginHost one >&2' await-counts=1/0/0
check "then it can be called" prints hi host open echo=hi
check "through the right launcher" says "^${launcher#--}" host open launcher
check "turning it off stops it in a running host" says '^notApproved.*turned off' \
    on one echo=hi 'shell=bulkhead disable app/BulkheadPluginHost org.test.one >&2' await-stop echo=again await-counts=0/0/1
check "which had called it" logged '^hi$'
check "the host can decide too, and sees that at once" prints '0/0/1|1/0/0|hi|0/0/1' \
    host open counts enable=org.test.one counts echo=hi disable=org.test.one counts
check "Apple's availability updates follow" prints '0 enabled, 1 disabled, 0 unapproved|1 enabled, 0 disabled, 0 unapproved' \
    host open 'availability=bulkhead enable app/BulkheadPluginHost one >&2'

write_extension open two
printf '\xef\xbb\xbf' | cat - two/two.bulkhead.json | sed 's/$/\r/' >windows && mv windows two/two.bulkhead.json
check "the host installs one whose manifest has a BOM and CRLF" prints 'unapproved|2/0/0' \
    host open "$install=two/two" enable=org.test.two counts
check "with two and no choice, the error lists them" says '^ambiguousHelper.*org.test.one.*org.test.two' host open echo=hi
check "a chosen one is called" prints hi on two echo=hi

echo >>two/two
check "an unsigned one that changes needs approval again" says 'contents have changed since it was approved' add two
check "and is refused" prints '1/1/0' host open counts
check "approving what was shown before it changed approves nothing" prints 'unapproved|1/1/0' \
    host open show=org.test.two 'shell=echo >>two/two' "$install=two" enable-shown counts
check "approving it as it is works" prints hi host open enable=org.test.two choose=org.test.two echo=hi
check "an identity that was kept is checked again at launch" says '^notApproved.*contents have changed' \
    on two "shell=echo >>'$folder/org.test.two/two'" echo=hi

write_extension open bad "$(may readPath /etc/shadow)"
check "one that asks for too much isn't installed" refuses "asks to read /etc/shadow, which 'bulkhead.open' doesn't allow" add bad
cp -R bad "$folder/org.test.bad"
mkdir "$folder"/{empty,garbled}
cp one/one "$folder/garbled" && echo '{"point": ' >"$folder/garbled/one.bulkhead.json"
cp -R one "$folder/misnamed"
echo text >"$folder/stray"
mkfifo "$folder/empty/pipe"
check "broken ones hide no other" prints hi host open echo=hi
check "list succeeds" exits 0 tool list
for problem in 'asks to read /etc/shadow' 'no executable with a manifest' 'one.bulkhead.json is not valid JSON' \
    'must be named after its bundle identifier' 'it is not a folder'; do
    check "and says: $problem" logged "Problem .*$problem"
done
check "a broken one can't be enabled" exits 1 tool enable org.test.bad
for name in org.test.bad empty garbled misnamed stray; do check "but can be removed: $name" exits 0 tool remove "$name"; done

chmod o+w "$folder/org.test.one/one"
check "one that any user can change is refused" says 'any user can change' tool list
chmod o-w "$folder/org.test.one/one"
echo '{' >"$HOME/.config/bulkhead/approvals/bulkhead.open/org.test.one.json"
check "a damaged approval approves nothing" says '^notApproved.*is damaged' host open echo=hi
check "and can be replaced" prints hi host open enable=org.test.one echo=hi

write_extension open linked
mkdir linked/x.resources && ln -s /etc/passwd linked/x.resources/stolen
sed -i 's/"permissions"/"resources": ["x.resources"], &/' linked/linked.bulkhead.json
check "a link out of its folder isn't copied" refuses 'a link that leads out of its folder' add linked
ln -sf ../linked.bulkhead.json linked/x.resources/stolen
check "nor one to a neighbour, which may be the user's" refuses 'a link that leads out of its folder' add linked
touch linked/x.resources/own && ln -sf own linked/x.resources/stolen
check "one among its resources is" exits 0 add linked
tool remove linked >log
write_extension open left && sed -i 's/org.test.left/org.dpkg-left/' left/*.json
check "an identifier that would be passed over is refused" refuses 'leftover' add left
write_extension open evil && sed -i 's|org.test.evil|../../evil|' evil/evil.bulkhead.json
check "nor can an identifier lead elsewhere" refuses 'bundle identifier is not' add evil
write_extension open slip "$(may fetchHost a.org '"pin": []')"
check "a misspelt key is named" refuses "unknown key 'permissions.pin'; write one of .*permissions.pins" add slip
write_extension plugin closed
check "a closed point takes none" exits 1 add closed

if [[ $launcher == direct ]]; then
    write_extension open vendor
    mkdir -p share/bulkhead/extensions/bulkhead.open && cp -R vendor share/bulkhead/extensions/bulkhead.open/org.test.vendor
    check "one in XDG_DATA_DIRS is found" prints hi host open enable=org.test.vendor choose=org.test.vendor echo=hi
    check "and removed" exits 0 tool remove vendor
    check "one can be staged for a package" exits 0 tool add --system --units --root stage vendor
    check "with units for where it will be" grep -q '"/usr/lib/bulkhead/extensions/bulkhead.open/org.test.vendor/vendor"' \
        stage/usr/lib/systemd/system/bulkhead.open.ext.org.test.vendor@.service
else
    service=$(systemctl "$launcher" show -P FragmentPath bulkhead.open.ext.org.test.one@x.service)
    check "the supervisor loads none of an extension's libraries" lacks '^Environment=.*LD_LIBRARY_PATH' "$service"
    sed -i -E 's/--(policy|confinement) [0-9a-f]*/--\1 0/' "$service" && systemctl "$launcher" daemon-reload
    check "a unit from another definition than the host's is refused" says '^launchFailed.*another definition' on one echo=hi
    check "installing again repairs it, and keeps the approval" prints 'enabled|hi' on one "$install=one" echo=hi
    check "an unapproved extension's unit doesn't pass for the host's own" says '^notApproved' \
        host open disable=org.test.one echo=hi enable=org.test.one
    rm app/bulkhead-supervisor
    listed=$(files)
    check "a host with no supervisor says what it needs" says 'units need bulkhead-supervisor' host open "$install=one"
    check "and leaves things as they were" test "$(files)" == "$listed"
fi

check "the host removes one that it is running" says "^helperNotFound: The extension 'org.test.one' is not installed" \
    on one echo=hi remove=org.test.one await-stop echo=hi
check "the tool removes the other" exits 0 tool remove two
check "no file is left" test "$(files)" == "$before"
[[ $launcher == direct ]] || check "and no unit" prints_nothing systemctl "$launcher" list-units --plain --no-legend 'bulkhead.*'
