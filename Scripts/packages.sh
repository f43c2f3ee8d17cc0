# shellcheck shell=bash
# Sourced by the other scripts, for their messages and to install what they need.

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# For a mistake in the arguments.
refuse() {
    echo "${0##*/}: $* (see --help)" >&2
    exit 2
}

# Prints the comment at the top of the script.
show_help() { exec sed -n '2,/^set/s/^# \?//p' "$0"; }

# What building Bulkhead's tool needs, and what the scripts use to look for libraries.
# shellcheck disable=SC2034
bulkhead_packages=(libseccomp-dev libsystemd-dev pkg-config)

# What building and running the tests needs.
# shellcheck disable=SC2034
test_packages=(
    "${bulkhead_packages[@]}" libpng-dev libarchive-{dev,tools} libpoppler-glib-dev libmagic-dev libprotobuf-c-dev protobuf-compiler
    binutils util-linux
    libcurl4-openssl-dev libsodium23 libssl-dev libsqlite3-dev zlib1g-dev openssl ca-certificates socat systemd man-db zsh fish
)

# The scripts in Tests/EndToEnd that compile Bulkhead again, or need large packages. Scripts/test leaves them to Scripts/test-release.
# shellcheck disable=SC2034
slow_scripts=(packaging thumbnails swiftbuild races declarations convert runtimes interfaces upgrade)

# The modules that users import, apart from those with Apple's names, which only re-export the first.
# shellcheck disable=SC2034
public_modules=(Bulkhead BulkheadTesting BulkheadFetch BulkheadVault BulkheadVaultVerifier)

# Succeeds if what a Debian package provides is here, however it was installed.
has_package() {
    case $1 in
        libprotobuf-c-dev) pkg-config --exists libprotobuf-c ;;
        libseccomp-dev) pkg-config --exists libseccomp ;;
        libsystemd-dev) pkg-config --exists libsystemd ;;
        systemd) test -x /lib/systemd/systemd ;;
        dbus) test -e /lib/systemd/system/dbus.service ;;
        dbus-user-session) test -e /usr/lib/systemd/user/dbus.socket ;;
        libcurl4-openssl-dev) pkg-config --exists libcurl ;;
        libsodium23) PATH=$PATH:/sbin ldconfig -p | grep libsodium.so ;;
        libssl-dev) pkg-config --exists libcrypto ;;
        libsqlite3-dev) pkg-config --exists sqlite3 ;;
        zlib1g-dev) pkg-config --exists zlib ;;
        libpng-dev) pkg-config --exists libpng ;;
        libarchive-dev) pkg-config --exists libarchive ;;
        libpoppler-glib-dev) pkg-config --exists poppler-glib ;;
        libmagic-dev) pkg-config --exists libmagic ;;
        libcmark-dev) pkg-config --exists libcmark ;;
        libvips-dev) pkg-config --exists vips ;;
        libreoffice-writer) command -v lowriter ;;
        ghostscript) command -v gs ;;
        tesseract-ocr) command -v tesseract ;;
        golang-go) test -x /usr/bin/go ;;
        iproute2) test -x /usr/sbin/ip || test -x /bin/ip ;;
        nodejs) test -x /usr/bin/node ;;
        default-jdk-headless) test -x /usr/bin/javac ;;
        poppler-utils) command -v pdftotext ;;
        fonts-dejavu-core) fc-list | grep DejaVu ;;
        libarchive-tools) command -v bsdtar ;;
        protobuf-compiler) command -v protoc ;;
        python3-venv) /usr/bin/python3 -c 'import ensurepip' ;;
        protobuf-c-compiler) command -v protoc-c ;;
        ca-certificates) test -e /etc/ssl/certs/ca-certificates.crt ;;
        man-db) command -v man ;;
        binutils) command -v readelf ;;
        util-linux) command -v setpriv ;;
        *) command -v "$1" ;;
    esac &>/dev/null
}

# Installs the named Debian packages that are missing. Where it can't, it says which they are and exits.
require_packages() {
    command -v swift >/dev/null || die "Swift 6.3 or later must be on the PATH: see https://www.swift.org/install"
    local package missing=()
    for package; do has_package "$package" || missing+=("$package"); done
    ((${#missing[@]})) || return 0

    command -v apt-get >/dev/null ||
        die "install this system's equivalents of these Debian packages, then try again: ${missing[*]}"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "have root run this, then try again: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    echo "Installing ${missing[*]}" >&2
    # One unreachable source fails the update, and the install may work all the same.
    "${apt[@]}" update >&2 || true
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 ||
        die "could not install what is missing. As root, run: apt-get install ${missing[*]}"
}

# Prints the address of Debian's archive, as apt knows it.
# shellcheck disable=SC2016
debian_archive() { apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' | grep -v security | sed -n 1p; }

# Runs a command of SwiftPM's. Unless the command names a build system, it uses the native one, whose layout the scripts
# read and which can link Foundation statically.
#
# SwiftPM itself now and then dies of a race in libdispatch, and only then is it run again:
# a build or a test that fails gives another status.
swiftpm() {
    local status=0
    [[ ! $1 =~ ^(build|run|test)$ || $* == *--build-system* ]] || set -- "$1" --build-system native "${@:2}"
    swift "$@" || status=$?
    ((status == 128 + 11)) || return "$status"
    echo "SwiftPM crashed; running it again" >&2
    swift "$@"
}

# Builds a package that depends on this checkout by path. SwiftPM's cached plan would miss files added to the checkout
# or removed from it.
build_package() { swiftpm build --disable-build-manifest-caching --package-path "$@"; }

# The tests build the samples in one folder, so that Bulkhead is compiled once for them all.
samples_build=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/..")/.build/${BULKHEAD_TEST_SAMPLES:-samples}
build_sample() { build_package "$1" --scratch-path "$samples_build" "${@:2}"; }

# The tests, optimised as users' programs are. They have a folder of their own, so that both builds can run at once.
release_build=${samples_build%/*}/optimised
build_release_tests() {
    swiftpm build --package-path "${samples_build%/.build/*}" --scratch-path "$release_build" --build-tests \
        --configuration release -Xswiftc -enable-testing "$@"
}

# stage_fixtures FOLDER: makes it a small copy of this checkout for an emulator, with the tests, what `swift build` has put
# in .build/debug, and a bundle of BulkheadProbeHost in .build/app.
stage_fixtures() {
    local program checkout=${samples_build%/.build/*}
    local products=$checkout/.build/debug staged=$1/.build/debug
    [[ -x $products/BulkheadProbeHost ]] || die "there are no fixtures in .build/debug. Run: swift build --build-system native"
    require_packages binutils
    mkdir -p "$staged"
    (cd "$checkout" && cp -R --parents Scripts Tests/EndToEnd docs Sources/Launch/CBulkheadLaunch "$1")
    cp -R "$products"/*.resources "$staged"
    for program in "$products"/{Bulkhead*,bulkhead*}; do
        [[ ! -f $program || ${program##*/} == *[.]* || $program == *GeneratorTool* ]] ||
            objcopy --strip-all "$program" "$staged/${program##*/}"
    done
    # Its crash reports need its names.
    objcopy --strip-debug {"$products","$staged"}/BulkheadWorkshopHelper
    "$staged/bulkhead" bundle BulkheadProbeHost --output "$1/.build/app" &>/dev/null
    chmod -R go+rX "$1"
}

# Options that shorten a build which nobody will debug. A build of tests needs its index, and so takes only the second.
# shellcheck disable=SC2034
lean=(--disable-index-store -debug-info-format none)

# For the benchmarks: prints the folder of a copy of this commit, which is kept with what has been built in it.
copy_of_commit() {
    local checkout=${samples_build%/.build/*} copy=${samples_build%/*}/commits/$1/bulkhead
    if [[ ! -d $copy ]]; then
        mkdir -p "$copy.partial" && git -C "$checkout" archive "$1" | tar -x -C "$copy.partial" || return
        mv "$copy.partial" "$copy"
    fi
    echo "$copy"
}

# Prints, a line each, the compiler's options for importing the modules of a checkout that has been built.
import_options() {
    local map products=$1/.build/debug
    # The build's own module cache would be spoilt by being used under another name.
    printf '%s\n' -I "$products/Modules" -module-cache-path "$1/.build/symbols-cache"
    printf '%s\n' -Xcc "-I$1/Sources/Base/CBulkheadLinux/include"
    for map in "$1"/Sources/{,*/}CBulkhead*/module.modulemap "$products"/CBulkhead*.build/module.modulemap; do
        [[ $map == *-tool.build/* || ! -e $map ]] || printf '%s\n' -Xcc "-fmodule-map-file=$map"
    done
}

# extract_symbols CHECKOUT FOLDER [BUILD OPTION...]: builds the public modules, and writes the symbol graphs of what each
# one's import shows to FOLDER/MODULE. The types that Bulkhead re-exports count as its own.
extract_symbols() {
    local module log options exported
    for module in "${public_modules[@]}"; do
        log=$(swiftpm build --package-path "$1" --target "$module" "${@:3}" 2>&1) || die "$module does not build:"$'\n'"$log"
    done
    mapfile -t options < <(import_options "$1")
    options+=(-target "$(swiftc -print-target-info | jq -r .target.triple)" -skip-synthesized-members)
    for module in "${public_modules[@]}"; do
        exported=$(find "$1/Sources" -path "*/$module/Exports.swift" -exec sed -n 's/^@_exported.* //p' {} + | paste -sd,)
        mkdir -p "$2/$module"
        swift symbolgraph-extract -module-name "$module" "${options[@]}" -output-dir "$2/$module" \
            ${exported:+"-experimental-allowed-reexported-modules=$exported"}
    done
}
