#!/bin/bash
# The sample's jobs, under the launcher that the argument names.
set -euo pipefail
launcher=$1
# shellcheck source=Tests/EndToEnd/checks.sh
source "$(dirname "$0")/../checks.sh"
# shellcheck source=Tests/EndToEnd/convert/support.sh
source "$root/Tests/EndToEnd/convert/support.sh"

chmod 755 . && mkdir app
cp "$samples_build"/debug/{converter,VideoHelper,DocumentHelper,ImageHelper} app
converter() { timeout 600 app/converter "$@"; }
offset_of() { grep -aboF "$1" "$2" | sed -n '1s/:.*//p'; }

make_inputs

if [[ $launcher != direct ]]; then
    check "install succeeds" exits 0 "$root/.build/debug/bulkhead" install "$launcher" app/converter
    BULKHEAD_LAUNCH=systemd jobs_hold
    exit
fi

check "the video's index is at its end" test "$(offset_of moov "./$video")" -gt "$(offset_of mdat "./$video")"
check "the helper links libvips" links libvips app/ImageHelper
check "the host does not" does_not_link libvips app/converter
jobs_hold
ffmpeg -v error -f lavfi -i color=red:d=0.04 -f lavfi -i sine=d=5 short.mp4
check "a video of one frame, with longer sound, gives that frame" exits 0 converter frame out short.mp4
check "no result is replaced" refuses 'File exists' converter thumbnail out photo.png
check "a video is no document" refuses "^cut.mp4: LibreOffice can't read it" converter pdf out cut.mp4
check "nor an image" refuses '^cut.mp4: libvips: ' converter thumbnail out cut.mp4
check "bulkhead call takes the helper's progress" exits 0 "$root/.build/debug/bulkhead" call app/ImageHelper convert \
    '["photo.png", "photo.png", {"write": "called.png"}]'
check "explain has no advice for ffmpeg" says 'No helper was denied anything' "$root/.build/debug/bulkhead" explain app/converter frame again "$video"
echo "-- with Landlock alone"
BULKHEAD_SANDBOX=no-namespaces jobs_hold
