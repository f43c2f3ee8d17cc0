#!/bin/bash
# docker.sh PART...: the machine's side of Scripts/test-docker.
set -euo pipefail
# shellcheck source=Tests/EndToEnd/checks.sh
source "$(dirname "$0")/../checks.sh"
# shellcheck source=Tests/EndToEnd/convert/support.sh
source "$root/Tests/EndToEnd/convert/support.sh"

# The machine's own disk is too small for the image.
mkdir -p /etc/docker && echo '{"data-root": "/mnt/docker"}' >/etc/docker/daemon.json
systemctl restart docker
echo "Linux $(uname -r), $(docker --version), $(docker info --format '{{join .SecurityOptions " "}}')"
docker import "$root/base.tar" debian:bookworm-slim >/dev/null && rm "$root/base.tar"
check "the Dockerfile makes an image" exits 0 docker buildx build --network none --build-context "build=$root/build" \
    --file "$root/Dockerfile" --tag converter "$root/inputs"

chmod 777 . && cp "$root"/inputs/* .
contained() { docker run --rm --network none "${as[@]}" --volume "$PWD:/work" "$@"; }
converter() { contained converter "$@"; }
ffmpeg() { contained --interactive --entrypoint ffmpeg converter "$@"; }
for who in root user; do
    as=(--user 0)
    [[ $who == root ]] || as=(--user 1000 --read-only --cap-drop ALL --tmpfs /tmp --memory 2g)
    for part; do
        echo "== $part, as $who"
        case $part in
            convert) jobs_hold ;;
            sandbox)
                check "it holds in the container" contained --tmpfs /home/tester:mode=777 --env HOME=/home/tester --volume "$root:/job:ro" \
                    --volume /etc/machine-id:/etc/machine-id:ro \
                    --volume "$root/libprotobuf-c.so.1:/usr/lib/x86_64-linux-gnu/libprotobuf-c.so.1:ro" \
                    --entrypoint /job/Tests/EndToEnd/sandbox/direct.sh converter 'seccomp, landlock'
                ;;
        esac
    done
done
