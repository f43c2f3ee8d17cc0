internal import BulkheadManifest
internal import BulkheadSystem
internal import CBulkheadFilter
internal import CBulkheadLinux
internal import Glibc

/// What the kernel needs to confine one launch: its rules for files, and a seccomp program.
struct Sandbox {
    let rules: Confinement
    let filter: [UInt8]
    let grantedFiles: GrantedFiles?

    init(
        for helper: HelperDescription, choices: bulkhead_choices, libraryPath: String?,
        adding others: [FilePolicy.Rule], temporaryFolder: TemporaryFolder?, isSanitized: Bool,
        loop: any EventDispatcher
    ) throws {
        guard !bulkhead_are_fatal(.seccomp) else {
            throw ChildProcess.Unconfinable(cause: SystemError(call: "seccomp", number: EPERM))
        }
        let hasNetwork = helper.policy.allows(.network)
        let isEnhanced = helper.policy.sandbox == .enhanced && !isSanitized
        rules = try Confinement(
            choices: choices, abilities: bulkhead_abilities(programs: !isEnhanced, network: hasNetwork))
        let libraries = try SharedLibraries(
            of: helper.executable, modules: helper.policy.moduleFolders, libraryPath: libraryPath)
        let policy = FilePolicy(
            for: helper, loaders: libraries.loaders, libraries: libraries.libraries, hidesOwnFolder: true)
        grantedFiles = GrantedFiles(policy.replaceable, loop: loop)
        for rule in (policy.rules + others).compactMap(\.absolute) {
            let path = rule.path
            // A rule is tied to a file and not to its name, so one that is put in a verified file's place is denied.
            let verified = helper.verifiedFiles[path] == nil ? nil : try OpenFile(Descriptor(reading: path))
            try helper.requireUnchanged(path, status: verified?.status())
            try rules.allow(rule.access, at: path, followingLink: rule.followsLink, file: verified)
        }
        if let temporaryFolder { try rules.allowTemporary(temporaryFolder.path) }
        filter = try SeccompFilter(
            isEnhanced: isEnhanced, hasNetwork: hasNetwork, isSanitized: isSanitized,
            allowsTruncating: rules.landlockVersion >= bulkhead_landlock_truncating, bansWriting: rules.bansWriting
        ).program()
    }
}
