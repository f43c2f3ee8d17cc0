internal import BulkheadLaunch
internal import BulkheadSystem

extension Executable {
    /// Every Swift program links these, whether or not it calls them.
    private static let runtimePrefixes: [String] = [
        "libswift", "libFoundation", "lib_Foundation", "libdispatch.", "libBlocksRuntime.", "libc.", "libm.",
        "libstdc++.",
        "libgcc_s.", "libpthread.", "libdl.", "librt.", "libutil.", "ld-",
    ]

    /// The libraries that this host loads and never calls, and that the helper does call. Their start-up code runs outside
    /// any sandbox.
    func libraries(usedOnlyBy helper: Executable) throws -> [String] {
        guard let linked = try ELFFile.open(path)?.linkage()?.needed, let own = try ELFFile.open(path)?.symbols(),
            let helpers = try ELFFile.open(helper.path)?.symbols()
        else { return [] }
        return try linked.filter { name in
            guard !Self.runtimePrefixes.contains(where: name.hasPrefix),
                let file = libraries.libraries.first(where: { Files.name(of: $0) == name }),
                let offered = try ELFFile.open(file)?.symbols().defined
            else { return false }
            return offered.isDisjoint(with: own.needed) && !offered.isDisjoint(with: helpers.needed)
        }
    }
}
