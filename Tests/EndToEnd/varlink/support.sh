# shellcheck shell=bash
# Sourced by the tests of generated interfaces. It gets both varlink clients, and keeps them in .build/varlink.
# `swift build` must have built the tool and the fixtures.

# shellcheck source=Tests/EndToEnd/checks.sh
source "$(dirname "${BASH_SOURCE[0]}")/../checks.sh"
require_packages python3-venv
here=$root/Tests/EndToEnd/varlink
products=$root/.build/debug
clients=$root/.build/varlink

get_python_client() {
    [[ ! -e $clients/python/complete ]] || return 0
    /usr/bin/python3 -m venv --clear "$clients/python"
    "$clients/python/bin/pip" install --quiet --disable-pip-version-check 'varlink>=31,<33'
    touch "$clients/python/complete"
}

# Where systemd is older than 255, this unpacks Debian 13's varlinkctl, with its libraries. It installs nothing.
get_varlinkctl() {
    ! command -v varlinkctl >/dev/null || return 0
    local archive deb files=$clients/trixie loader
    # shellcheck disable=SC2016
    archive=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' | grep -v security | sed -n 1p) ||
        die "varlinkctl is missing, and apt has no Debian archive to get it from"
    mkdir -p apt/lists/partial apt/archives/partial "$files" "$clients/bin"
    echo "deb $archive trixie main" >apt/sources
    local apt=(
        apt-get -qq -o "Dir::State=$PWD/apt" -o "Dir::Cache=$PWD/apt" -o Dir::State::status=/dev/null
        -o "Dir::Etc::SourceList=$PWD/apt/sources" -o Dir::Etc::SourceParts=- -o Acquire::Languages=none
        -o "APT::Sandbox::User=$(id -un)" -o APT::Get::List-Cleanup=false
    )
    "${apt[@]}" update --error-on=any
    "${apt[@]}" install --download-only --no-install-recommends --yes systemd
    for deb in apt/archives/*.deb; do dpkg-deb --extract "$deb" "$files"; done
    loader=$(find "$files"/usr/lib/*-linux-*/ -name 'ld-linux*' -print -quit)
    printf '#!/bin/bash\nexec %q --library-path %q %q "$@"\n' \
        "$loader" "${loader%/*}:${loader%/*}/systemd" "$files/usr/bin/varlinkctl" >"$clients/bin/varlinkctl"
    chmod +x "$clients/bin/varlinkctl"
}

PATH=$PATH:$clients/bin
get_python_client &
getting_python=$!
get_varlinkctl &
getting_varlinkctl=$!

# build_helper SEED PACKAGE: links with the objects of `swift build`, so that Bulkhead isn't compiled again.
build_helper() {
    # The generator writes direct coders only if it finds itself in SwiftPM's folders.
    local options objects stubs=outputs/package/Helper/destination/BulkheadPlugin
    mkdir -p "$stubs"
    : >Package.swift
    /usr/bin/python3 -B "$here/interface.py" "$1" >Helper.swift || return
    "$products"/BulkheadGeneratorTool-tool "$PWD/$stubs"/{Stubs,Coders}.swift Helper --package "$2" Package.swift \
        --target Helper Helper executable --source Helper.swift || return
    mapfile -t options < <(import_options "$root")
    mapfile -t objects < <(grep -vE '/Bulkhead(Probe|WorkHelper)[^/]*\.(build/|o)' "$products/BulkheadWorkHelper.product/Objects.LinkFileList")
    printf '%s\n' "${objects[@]}" >objects
    swiftc -swift-version 6 -parse-as-library -wmo -suppress-warnings -module-name Helper "${options[@]}" -o Helper \
        Helper.swift "$stubs"/*.swift @objects
}

# try_interface SEED PACKAGE
try_interface() {
    local part
    check "interface $1 builds, in the package '$2'" exits 0 build_helper "$@"
    wait $getting_python || die "can't install Python's varlink package"
    wait $getting_varlinkctl || die "can't get varlinkctl"
    for part in Descriptions Python Varlinkctl Shell Misfits; do
        check "  ${part,}" exits 0 env "SEED=$1" "BULKHEAD=$products/bulkhead" "$clients/python/bin/python" -B "$here/clients.py" $part
    done
}
