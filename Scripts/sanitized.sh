# shellcheck shell=bash
# Builds the runtime and the modules around it with a sanitizer. SwiftPM would build all of the package in that way, and
# link libFuzzer's main into the build plugin.

# build_sanitized SANITIZERS PROGRAM SOURCE... -- FLAG...: the flags are for swiftc. `root` must be set.
build_sanitized() {
    local sanitizers=$1 program=$2 folder=${2%/*} sources=() module
    shift 2
    while [[ $1 != -- ]]; do sources+=("$1") && shift; done
    local swift=(
        swiftc -swift-version 6 -package-name bulkhead -whole-module-optimization -parse-as-library -g
        "-sanitize=$sanitizers" -I "$folder" "${@:2}"
    )
    mkdir -p "$folder/c"
    ln -sfn "${root:?}/Sources/Base/CBulkheadLinux/include" "$folder/include"
    echo 'module CBulkheadLinux { umbrella header "include/CBulkheadLinux.h" export * }' >"$folder/module.modulemap"
    rm -f "$folder"/c/*.o "$folder"/*.o
    (cd "$folder/c" && "$(dirname "$(readlink -f "$(command -v swiftc)")")/clang" -c -g -O1 -fPIC "-fsanitize=$sanitizers" \
        -I ../include "$root"/Sources/Base/CBulkheadLinux/*/*.c)
    for module in Bulkhead{Manifest,System,Trust,Runtime,Peers}; do
        find "$root"/Sources/*/"$module" -name '*.swift' -print0 | xargs -0 "${swift[@]}" -c -enable-testing \
            -module-name "$module" -emit-module -emit-module-path "$folder/$module.swiftmodule" -o "$folder/lib$module.o"
    done
    # The default linker warns of each of the sanitizer's local symbols.
    (cd "$folder" && "${swift[@]}" -module-name Sanitized -use-ld=lld -o "$program" "${sources[@]}" lib*.o c/*.o)
}
