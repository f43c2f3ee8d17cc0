#!/bin/bash
# What the app and its extension may each do, in which order, and what a removal and a purge mean.
set -euo pipefail
# shellcheck source=Tests/EndToEnd/vault/support.sh
source "$(dirname "$0")/support.sh"

check "a companion that comes first is told so" prints containingAppInitializationRequired app 'ext items'
check "and nothing is created" test -z "$(find "$state/" -mindepth 1)"
check "an extension can't open as the owner, nor the app as a companion" prints 'wrongRole|wrongRole' app 'ext own' accompany
check "which creates nothing either" test -z "$(find "$state/" -mindepth 1)"

check "the app registers" prints 'ok|duplicate|ok|ok' app 'put token hunter2' 'put token other' 'put spare x' 'deregister spare'
check "and has a store" test -s "$database"
public=$(app 'key signer')
check "afterwards the companion can come first, and reads in place" prints 'hunter2|[signer,token]' app 'ext get token' 'ext items'
check "the secret is not on the disk" lacks -r 'hunter2|aHVudGVyMg' "$state/"
check "the extension can't open the store's file" prints false app "ext can-see $database"
check "a key can't be read, by either" prints 'invalid|invalid' app 'get signer' 'ext get signer'
base64 -d <<<"$public" >public.der
verifies() { app "$1" | base64 -d >signature && printf message | openssl dgst -sha256 -verify public.der -keyform DER -signature signature >log; }
check "OpenSSL verifies the app's signature" verifies 'sign signer'
check "and the extension's" verifies 'ext sign signer'
check "each sees the other's session state" prints 'ok|one|ok|two' app 'set-state token one' 'ext state token' 'ext set-state token two' 'state token'

before=$(digests)
for step in 'put a b' 'key a' 'deregister token' migrate rekey reset lock unlock 'backup b x'; do
    check "the extension may not: $step" prints ownerOnly app "ext $step"
done
check "nor by hand, as what it is" prints ownerOnly app 'ext by-hand'
check "or claiming to be the app" prints wrongRole app 'ext by-hand bulkhead'
check "it can't delete what isn't locked out" prints 'invalid|invalid' app 'ext delete-locked-out token' 'ext delete-locked-out signer'
check "none of which changed the store" test "$(digests)" == "$before"
check "the app may migrate and re-key, and loses nothing" prints 'ok|ok|hunter2|two' app migrate rekey 'ext get token' 'ext state token'
check "keys included" verifies 'ext sign signer'

for who in '' 'ext '; do
    app 'key guarded right' >log
    wrong="${who}signs guarded wrong"
    check "${who}a key needs its passphrase" prints 'wrongPassphrase|wrongPassphrase|ok' app "${who}signs guarded" "$wrong" "${who}signs guarded right"
    check "${who}and locks out after five wrong ones in a row" says '^lockedOut$' app "$wrong"{,,,,}
    check "${who}and not before" test "$(grep -c wrongPassphrase log)" == 4
    check "${who}even with the right one" prints 'lockedOut|0' app "${who}signs guarded right" "${who}attempts guarded"
    [[ $who ]] || check "the app's destroy it, and an extension can then delete it" prints 'lockedOut|ok|notFound' \
        app 'ext signs guarded right' 'ext delete-locked-out guarded' 'signs guarded right'
done
check "an extension's cost the app nothing, and it can't delete the key" prints 'invalid|5|ok' \
    app 'ext delete-locked-out guarded' 'attempts guarded' 'signs guarded right'
check "the app's signature lets the extension try again" prints '5|wrongPassphrase|4|ok|5' \
    app 'ext attempts guarded' "$wrong" 'ext attempts guarded' 'ext signs guarded right' 'ext attempts guarded'
app 'deregister guarded' >log

identity=$(app identity)
check "both have one identity" prints "$identity" app 'ext identity'
check "an identifier that isn't the app's is refused" prints invalid app 'own - org.typo'
LC_ALL=C sed 's/"bulkhead","module":"BulkheadVaultAPI"/"other.id","module":"BulkheadVaultAPI"/' app/BulkheadVaultApp >app/other
chmod +x app/other
check "another app has none of the items" says '^\[\]$' \
    env BULKHEAD_LAUNCH=direct XDG_RUNTIME_DIR="$PWD" app/other 'own - other.id' identity items
check "and another device identifier" test "$(grep -c '^other.id [0-9A-F-]*$' log) $(grep -c "${identity#* }" log)" == '1 0'

check "a group that wasn't declared is closed to the extension" prints 'ok|ok|ok|groupNotGranted|groupNotGranted' \
    app 'group team' 'put shared ours' 'ext group team' 'ext get shared' 'ext items'
basenc --base16 -d <<<302E020100300506032B6570042204209D61B19DEFFD5A60BA844AF492EC2CC44449C5697B326919703BAC031CAE7F60 |
    openssl pkey -inform DER -out right.key
bulkhead keygen other.key >log
# A copy whose own manifest is for another point, so that a sidecar can speak for it.
mkdir partner && LC_ALL=C sed 's/"point":"bulkhead.keeper"/"point":"bulkhead.keepex"/g' app/BulkheadVaultCompanion >partner/partner
chmod +x partner/partner && write_extension keeper partner "$(may vaultGroup team)"
check "an unsigned extension can't claim a group" refuses "doesn't grant to its signing key" add partner
bulkhead sign --key other.key partner/partner >log
check "nor another vendor's" refuses "doesn't grant to its signing key" add partner
bulkhead sign --key right.key partner/partner >log && add partner &>log && tool enable partner >log
check "the vendor that the app names gets that group, and no other" prints 'groupNotGranted|ok|ours' \
    app partner 'ext get token' 'ext group team' 'ext get shared'
tool remove partner >log

check "a server accepts assertions" exits 0 app attest
check "from the app" logged "^app: 1 bulkhead $(b2sum -l 256 <app/BulkheadVaultApp | cut -c -64)$"
check "and from the extension" logged "^extension: 3 bulkhead.BulkheadVaultCompanion $(b2sum -l 256 <app/BulkheadVaultCompanion | cut -c -64)$"
for line in 'other request: otherRequest' 'altered: badSignature' 'replay: unknownChallenge' 'old counter: oldCounter' \
    'other app: otherApp' 'expired: unknownChallenge' 'other key: badSignature'; do
    check "and rejects: $line" logged "^$line$"
done
check "an attestation key signs nothing else" prints invalid app 'ext sign proof'

check "the app's own requests by hand all work" prints 'ok|[]' app 'by-hand bulkhead' items
check "and its reset keeps the identity" prints "$identity" app identity
app 'own' 'rekey - phrase' 'put token hunter2' >log
check "an unlocked store serves the extension after the app has gone" prints hunter2 app 'ext get token'
app lock >log
check "and a locked one doesn't" prints 'locked|ok|hunter2' app 'ext get token' 'unlock phrase' 'ext get token'

stamps=$HOME/.local/state/bulkhead-removed
mkdir -p "$stamps" && echo old >"$stamps/bulkhead"
if [[ $launcher == --system ]]; then mkdir -p /var/lib/bulkhead-removed && echo old >/var/lib/bulkhead-removed/bulkhead@system; fi
check "a stamp from a removal that was no purge resets nothing" prints 'false|hunter2' app was-reset 'get token'
echo new >"$stamps/bulkhead@purge"
if [[ $launcher == --system ]]; then
    check "a user's purge is nothing to the system's store" prints 'false|hunter2' app was-reset 'get token'
    echo new >/var/lib/new && mkdir -p /var/lib/bulkhead-removed && mv /var/lib/new /var/lib/bulkhead-removed/bulkhead
fi
check "a purge's stamp has the app reset the store, and no companion" prints 'hunter2|true|[]|ok' \
    app 'ext get token' was-reset items 'put token hunter2'
touch "$stamps/bulkhead@purge"
check "the same stamp doesn't again" prints 'false|hunter2' app was-reset 'get token'

[[ $launcher != direct ]] || exit 0
if [[ $launcher == --system ]]; then
    check "a system unit's store is bound to systemd's credential" test ! -e "$state/device.key" -a -s /etc/credstore.encrypted/bulkhead-vault-key
fi
echo >>app/BulkheadVaultApp
rebuild app/bulkhead-vault
check "a rebuilt app still has its store" prints 'false|hunter2' env -u BULKHEAD_LAUNCH app/BulkheadVaultApp was-reset 'get token'
tool install "$launcher" --no-libraries &>log
check "an upgrade resets nothing" prints 'false|hunter2' app was-reset 'get token'
cp app/BulkheadVaultApp app/second && bulkhead install "$launcher" --no-libraries app/second &>log
bulkhead uninstall "$launcher" --purge app/second >log
check "nor does purging one of an app's two hosts" prints 'false|hunter2' app was-reset 'get token'
check "a removal says that it keeps the vault" says 'vault of bulkhead is kept' tool uninstall "$launcher"
tool install "$launcher" --no-libraries &>log
check "and does" prints 'false|hunter2' app was-reset 'get token'
tool uninstall "$launcher" --purge >log && tool install "$launcher" --no-libraries &>log
before=$(digests)
check "after a purge, a companion resets nothing" prints hunter2 app 'ext get token'
check "and changes nothing" test "$(digests)" == "$before"
check "but the app does" prints 'true|[]|ok' app was-reset items 'put token new'
check "only once" prints 'false|new' app was-reset 'ext get token'

mkdir alone && cp "$products"/{BulkheadVaultLoner,bulkhead-vault} alone
loner() { timeout 120 alone/BulkheadVaultLoner "$@"; }
install_loner() { bulkhead install "$launcher" --no-libraries "$@" alone/BulkheadVaultLoner; }
check "an app with no point isn't installed unless its vault is named" exits 2 install_loner
check "and the error says how" logged 'Add --vault APP'
check "so it has no unit" prints launchFailed loner
check "a name that its points don't allow is refused" exits 2 tool install "$launcher" --vault org.test.loner
check "with the name, it is installed" exits 0 install_loner --vault org.test.loner
check "and uses its unit" prints '[kept]' loner kept
check "an upgrade remembers the name" exits 0 install_loner
check "and keeps the store" prints '[kept]' loner
bulkhead uninstall "$launcher" alone/BulkheadVaultLoner >log && install_loner --vault org.test.loner &>log
check "as does a reinstall" prints '[kept]' loner
bulkhead uninstall "$launcher" alone/BulkheadVaultLoner >log
check "a purge that can't tell whose vault it is for fails" exits 1 bulkhead uninstall "$launcher" --purge alone/BulkheadVaultLoner
check "but works with the name, after the removal" exits 0 bulkhead uninstall "$launcher" --purge --vault org.test.loner gone
install_loner --vault org.test.loner &>log
check "and empties the store" prints '[]' loner
