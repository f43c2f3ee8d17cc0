internal import BulkheadManifest
internal import BulkheadSystem
internal import CBulkheadLaunch
internal import CBulkheadLinux
internal import Glibc

/// What a helper's definition asks for, as the `bulkhead_plan` of start_helper.h. A unit has the same as options.
final class LaunchPlan {
    private(set) var limits: Resources
    private(set) var grantedFiles: GrantedFiles?

    private var plan: bulkhead_plan = bulkhead_plan()
    private var rules: [bulkhead_rule] = []
    private var chosen: [bulkhead_chosen_path] = []
    /// What `plan` and those lists borrow.
    private let strings: CStrings = CStrings()
    private var files: [OpenFile] = []

    init(for helper: HelperDescription, with inputs: LaunchInputs, loop: any EventDispatcher) throws {
        let policy = helper.policy
        limits = helper.resources
        plan.executable = strings.copy(helper.executable)
        plan.is_confined = policy.sandbox != .unconfined
        plan.is_enhanced = policy.sandbox == .enhanced
        plan.has_network = policy.allows(.network)
        plan.input = keep(OpenFile(try Descriptor(reading: "/dev/null")))
        plan.socket = inputs.socket
        plan.most_forks = inputs.isForTemplate ? UInt32(policy.mostForks) : 0
        plan.broker = inputs.broker ?? -1
        plan.client_description = inputs.clientDescription ?? -1
        plan.signers = inputs.signers.map(strings.copy)
        plan.variables = strings.list(policy.passedVariables)
        plan.credentials = strings.list(policy.subjects(of: .credential))
        try addFolders(of: helper)

        let variables = policy.permissions.filter { $0.kind == .environmentVariable }
        let libraryPath =
            variables.last { $0.subject == "LD_LIBRARY_PATH" }?.value
            ?? CurrentProcess.environmentValue("LD_LIBRARY_PATH")
        var settings = variables.compactMap { variable in variable.value.map { "\(variable.subject)=\($0)" } }
        if !CurrentProcess.mayPoll { settings.append("\(Handover.pollVariable)=0") }
        settings += helper.handover.map { "\($0.name)=\($0.value)" }
        let sanitizing = try Sanitizing(for: helper, libraryPath: libraryPath)
        if let sanitizing {
            plan.is_sanitized = true
            settings += sanitizing.settings
            limits.memoryBytes = nil
            helper.warnOnce(Sanitizing.warning)
        }
        plan.settings = strings.list(settings)
        guard plan.is_confined else { return }

        let needs = try SharedLibraries(of: helper.executable, modules: policy.moduleFolders, libraryPath: libraryPath)
        let allowed = FilePolicy(for: helper, loaders: needs.loaders, libraries: needs.libraries, hidesOwnFolder: true)
        grantedFiles = GrantedFiles(allowed.replaceable, loop: loop)
        for rule in (allowed.rules + (sanitizing?.rules ?? [])).compactMap(\.absolute) {
            // A rule is tied to a file and not to its name, so one that is put in a verified file's place is denied.
            let verified = helper.verifiedFiles[rule.path] == nil ? nil : try OpenFile(Descriptor(reading: rule.path))
            try helper.requireUnchanged(rule.path, status: verified?.status())
            rules.append(
                bulkhead_rule(
                    path: strings.copy(rule.path), access: rule.access, follow: rule.followsLink,
                    file: verified.map(keep) ?? -1))
        }
    }

    /// `bulkhead_start_helper`.
    func start(_ helper: inout bulkhead_helper, admission: Int32?) -> Bool {
        defer { extendLifetime(self) }
        plan.admission = admission ?? -1
        plan.limits = bulkhead_resource_limits(limits)
        return rules.withUnsafeBufferPointer { rules in
            plan.rules = rules.baseAddress
            plan.rule_count = rules.count
            return chosen.withUnsafeBufferPointer { chosen in
                plan.chosen = chosen.baseAddress
                plan.chosen_count = chosen.count
                return bulkhead_start_helper(&plan, &helper)
            }
        }
    }

    private func keep(_ file: OpenFile) -> Int32 {
        files.append(file)
        return file.number
    }

    private func addFolders(of helper: HelperDescription) throws(SystemError) {
        if helper.policy.hasTemporaryFolder { plan.temporary_family = strings.copy(TemporaryFolders.family) }
        for path in helper.chosenPaths {
            let rule = bulkhead_rule(
                path: strings.copy(path.path), access: path.isWritable ? .write : .read, follow: true,
                file: keep(try path.open()))
            chosen.append(bulkhead_chosen_path(name: strings.copy(path.name), rule: rule, is_passed: false))
        }
        if helper.policy.allows(.stateFolder) {
            guard let base = UnitScope.userFolder("XDG_STATE_HOME", or: ".local/state") else {
                throw SystemError(call: "a state folder needs HOME or XDG_STATE_HOME", number: ENOENT)
            }
            plan.state_folder = strings.copy("\(base)/\(helper.stateName)")
        }
        if helper.policy.allows(.runtimeFolder) {
            plan.runtime_folder = strings.copy("\(try Self.runtimeBase())/\(helper.runtimeName)")
        }
    }

    /// A user who has no runtime folder, as in a container, gets one in /dev/shm, unless another user has made it first.
    private static func runtimeBase() throws(SystemError) -> String {
        let (usual, makeshift) = (UnitScope.user.runtimeFolder, "/dev/shm/bulkhead-\(CurrentProcess.user)")
        if (try? FileStatus(path: usual))?.owner == CurrentProcess.user { return usual }
        try Files.makeDirectory(makeshift, mode: 0o700)
        let status = try FileStatus(path: makeshift, followingLinks: false)
        guard status.isDirectory, status.owner == CurrentProcess.user, status.permissions & 0o077 == 0 else {
            throw SystemError(call: "mkdir \(makeshift)", number: EEXIST)
        }
        return makeshift
    }
}
