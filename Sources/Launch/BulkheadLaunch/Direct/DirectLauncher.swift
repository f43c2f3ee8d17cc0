internal import BulkheadManifest
internal import BulkheadSystem
internal import CBulkheadLinux
internal import Glibc

/// Starts a helper as a child of this process, which needs no set-up and no privilege.
enum DirectLauncher {
    static func launch(_ helper: HelperDescription, with inputs: LaunchInputs, loop: any EventDispatcher)
        throws(BulkheadError)
        -> DirectProcess
    {
        do {
            let process = try start(helper, with: inputs, loop: loop)
            do {
                // The kernel lets nobody write to a file while it runs, so what holds now held when it was executed.
                for path in helper.verifiedFiles.keys {
                    try helper.requireUnchanged(path, status: try? FileStatus(path: path))
                }
            } catch {
                process.kill()
                throw error
            }
            return process
        } catch {
            throw BulkheadError(launching: helper.name, cause: error, advice: advice(for: error, helper: helper))
        }
    }

    private static func start(_ helper: HelperDescription, with inputs: LaunchInputs, loop: any EventDispatcher) throws
        -> DirectProcess
    {
        let level = helper.policy.sandbox
        let temporaryFolder = helper.policy.hasTemporaryFolder ? try TemporaryFolder() : nil
        let input = try Descriptor(reading: "/dev/null")
        var output = try DescriptorPair.pipe()
        var errors = try DescriptorPair.pipe()

        var request = ChildProcess.Request(
            path: helper.executable,
            descriptors: (input.number, output.numbers.second, errors.numbers.second, inputs.socket))
        request.environment = environment(for: helper, home: temporaryFolder?.home)
        let folderLock = temporaryFolder?.takeLock()
        defer { extendLifetime(folderLock) }
        request.held = folderLock?.number
        request.extraDescriptors = (inputs.broker ?? -1, inputs.clientDescription ?? -1, -1)
        request.environment[Handover.broker.variable] = inputs.broker.map { _ in "1" }
        request.environment[Handover.clientDescription.variable] = inputs.clientDescription.map { _ in "1" }
        request.environment[Handover.signersVariable] = inputs.signers
        let choices = bulkhead_read_choices()
        if let complaint = choices.complaint {
            throw BulkheadError(code: .launchFailed, message: String(cString: complaint))
        }
        var rules = try grantFolders(to: helper, environment: &request.environment)
        var limits = helper.resources
        let libraryPath = request.environment["LD_LIBRARY_PATH"]
        let sanitizing = try Sanitizing(for: helper, choices: choices, libraryPath: libraryPath)
        if let sanitizing {
            sanitizing.adjust(&request.environment)
            rules += sanitizing.rules
            limits.memoryBytes = nil
            helper.warnOnce(Sanitizing.warning)
        }
        request.limits = limits
        request.isHelper = true
        var sandbox: Sandbox?
        var scope: MemoryScope?
        defer { extendLifetime(scope) }
        do {
            if level != .unconfined {
                sandbox = try Sandbox(
                    for: helper, choices: choices, libraryPath: libraryPath, adding: rules,
                    temporaryFolder: temporaryFolder,
                    isSanitized: sanitizing != nil, loop: loop)
                request.confinement = sandbox.map { ($0.rules, $0.filter) }
                request.directory = temporaryFolder?.home ?? "/"
            }
            if let bytes = limits.memoryBytes, !choices.no_cgroup {
                scope = try MemoryScope.offer(to: helper.name, bytes: bytes, tasks: limits.processes)
                request.admission = scope?.socket.number
            }
            let process = try DirectProcess(
                request, output: OutputRelay(output.takeFirst(), name: helper.name, loop: loop),
                errors: OutputRelay(errors.takeFirst(), name: helper.name, loop: loop),
                temporaryFolder: temporaryFolder, grantedFiles: sandbox?.grantedFiles, placeholder: scope?.placeholder,
                loop: loop)
            temporaryFolder?.ensureSweeper()
            if let notice = sandbox?.rules.notice { helper.warnOnce("is only partly confined. \(notice)") }
            return process
        } catch let error as ChildProcess.Unconfinable {
            let isLack = error.cause.call == "landlock_create_ruleset" || error.cause.number == EBUSY
            let notice = isLack ? sandbox?.rules.notice : nil
            throw BulkheadError(
                code: .sandboxUnavailable,
                message: "Can't confine the helper '\(helper.name)'. "
                    + (notice
                        ?? "The kernel, and any container, must allow this call (\(error.cause)). \(BULKHEAD_UNIT_ADVICE)"),
                cause: error.cause)
        }
    }

    /// The places that are known only at launch. A unit's supervisor does the same.
    private static func grantFolders(to helper: HelperDescription, environment: inout [String: String]) throws
        -> [FilePolicy.Rule]
    {
        var rules: [FilePolicy.Rule] = []
        environment[Handover.chosenFolderVariable] = helper.chosenFolder?.path
        if let folder = helper.chosenFolder {
            _ = try folder.open()
            rules.append(FilePolicy.Rule(path: "/." + folder.path, access: folder.isWritable ? .write : .read))
        }
        if helper.policy.allows(.stateFolder) {
            guard let base = UnitScope.userFolder("XDG_STATE_HOME", or: ".local/state") else {
                throw SystemError(call: "a state folder needs HOME or XDG_STATE_HOME", number: ENOENT)
            }
            let folder = "\(base)/\(helper.stateName)"
            try Files.makeDirectories(folder, mode: 0o700)
            environment[Handover.stateVariable] = folder
            rules.append(FilePolicy.Rule(path: folder, access: .write))
        }
        if helper.policy.allows(.runtimeFolder) {
            let folder = "\(try runtimeBase())/\(helper.runtimeName)"
            try Files.makeDirectories(folder, mode: 0o700)
            environment[Handover.runtimeVariable] = folder
            rules.append(FilePolicy.Rule(path: folder, access: .write))
        }
        let credentials = helper.policy.subjects(of: .credential)
        if !credentials.isEmpty, let folder = CurrentProcess.environmentValue(Handover.credentialsVariable) {
            environment[Handover.credentialsVariable] = folder
            rules += credentials.map { FilePolicy.Rule(path: "\(folder)/\($0)", access: .read_files) }
        }
        return rules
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

    private static func environment(for helper: HelperDescription, home: String?) -> [String: String] {
        var environment = CurrentProcess.environment.filter {
            helper.policy.sandbox == .unconfined || bulkhead_passes_variable($0.key)
        }
        for variable in helper.policy.permissions where variable.kind == .environmentVariable {
            environment[variable.subject] = variable.value ?? CurrentProcess.environmentValue(variable.subject)
        }
        if helper.policy.sandbox == .standard { environment["PATH"] = BULKHEAD_HELPER_PATH }
        if let home {
            environment["TMPDIR"] = home
            environment["HOME"] = home
        }
        // Swift's backtracer can't run confined, and elsewhere keeps a crashed helper alive while its callers wait.
        environment["SWIFT_BACKTRACE"] = environment["SWIFT_BACKTRACE"] ?? "enable=no"
        if !CurrentProcess.mayPoll { environment[Handover.pollVariable] = "0" }
        environment[Handover.crashVariable] = "1"
        for (name, value) in helper.handover { environment[name] = value }
        return environment
    }

    private static func advice(for error: any Error, helper: HelperDescription) -> String {
        guard let error = error as? SystemError else { return "" }
        if ["open_tree", "move_mount", "mount_setattr"].contains(error.call), !error.isExhaustion {
            return "If one of its paths can't be mounted, set BULKHEAD_SANDBOX=no-namespaces."
        }
        if error.call == "libseccomp", error.number == ELIBACC {
            return "Install libseccomp2 (Debian, Ubuntu) or libseccomp (Fedora, Arch)."
        }
        if error.call.hasPrefix("mkdtemp ") {
            return "It needs a temporary folder. Set TMPDIR to one that can be written."
        }
        if error.call == BULKHEAD_GATE_CALL {
            return error.number == EBUSY ? BULKHEAD_LISTENER_ADVICE : error.number == EPERM ? BULKHEAD_UNIT_ADVICE : ""
        }
        guard error.call == "execve" else { return "" }
        if error.number == EACCES, let system = bulkhead_troubles_landlock(helper.executable) {
            return "'\(helper.executable)' is on \(String(cString: system)), where Landlock can deny what it has been "
                + "told to allow. Move it to a file system of Linux's own."
        }
        guard error.number == EACCES, CurrentProcess.user == 0 else { return "Its path is '\(helper.executable)'." }
        return "A confined helper has none of root's privileges, so the modes of '\(helper.executable)' and of its "
            + "folders must let it be run without them."
    }
}
