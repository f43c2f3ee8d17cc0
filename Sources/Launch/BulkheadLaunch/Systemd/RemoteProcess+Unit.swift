internal import BulkheadManifest
internal import BulkheadSystem
internal import Glibc

extension RemoteProcess {
    /// The host sends the helper's end of the connection with its request, so it needn't wait for the unit to start.
    static func launch(
        _ helper: HelperDescription, with inputs: LaunchInputs, through unit: InstalledUnit, loop: any EventDispatcher
    ) throws(BulkheadError) -> LaunchedProcess {
        try requireCurrent(unit, for: helper)
        let stamp = try stamp(of: helper, in: unit)
        do {
            let variables = helper.policy.passedVariables.compactMap { name in
                CurrentProcess.environmentValue(name).map { "\(name)=\($0)\0" }
            }
            let values = variables.isEmpty ? nil : try OpenFile.holding(variables.joined())
            let chosen = try helper.chosenPaths.map { (role: $0.isWritable ? "w" : "f", file: try $0.open()) }
            let names = helper.chosenPaths.map(\.name)
            let list = names.allSatisfy(\.isEmpty) ? nil : try OpenFile.holding(names.joined(separator: "\n"))
            let signers = try inputs.signers.map(OpenFile.holding)
            defer { extendLifetime((values, chosen, list, signers)) }
            let single: [(role: String, number: Int32?)] = [
                (inputs.isForTemplate ? "t" : "s", inputs.socket), ("b", inputs.broker),
                ("r", inputs.clientDescription),
                ("e", values?.number), ("v", signers?.number), ("n", list?.number),
            ]
            let attached = (single + chosen.map { ($0.role, $0.file.number) }).compactMap { role, number in
                number.map { (role: role, number: $0) }
            }

            let rules = FilePolicy(for: helper, loaders: [], libraries: []).replaceable
            // A system unit's user has no home.
            let grantedFiles = GrantedFiles(rules.filter { $0.pathInHome == nil || unit.scope == .user }, loop: loop)
            let control = try Socket(connectingTo: unit.socketPath)
            let roles = attached.map(\.role).joined()
            try control.send(
                "bulkhead \(InstalledUnit.currentVersion) \(helper.policy.confinementHash) \(helper.tighterLimits.list) \(stamp) \(roles)\n",
                attaching: attached.map(\.number))
            return try RemoteProcess(control, of: helper, in: unit, grantedFiles: grantedFiles, loop: loop).launched
        } catch {
            throw BulkheadError(launching: helper.name, cause: error, advice: advice(for: error, unit: unit))
        }
    }

    static func launchTemplate(
        _ helper: HelperDescription, with inputs: LaunchInputs, through unit: InstalledUnit, loop: any EventDispatcher
    ) throws -> LaunchedTemplate {
        var ends = try DescriptorPair.sockets()
        var inputs = inputs
        inputs.socket = ends.numbers.second
        let requests = Socket(ends.takeFirst())
        defer { extendLifetime(ends) }
        let process = try launch(helper, with: inputs, through: unit, loop: loop)
        return try LaunchedTemplate(process, speakingOn: requests, loop: loop) { requests, inputs in
            var control = try DescriptorPair.sockets()
            try requests.send(
                "f", attaching: [control.numbers.second, inputs.socket] + [inputs.broker].compactMap(\.self))
            return try RemoteProcess(Socket(control.takeFirst()), of: helper, in: unit, loop: loop).launched
        }
    }

    private convenience init(
        _ control: consuming Socket, of helper: HelperDescription, in unit: InstalledUnit,
        grantedFiles: GrantedFiles? = nil,
        loop: any EventDispatcher
    ) throws(SystemError) {
        let name = helper.name.printable
        try self.init(
            control, grantedFiles: grantedFiles, loop: loop,
            refusal: "The unit \(unit.name) did not start the helper '\(name)'.",
            silence: "The unit of the helper '\(name)' failed to start, or was killed. See `\(unit.journalCommand)`.")
    }

    private static func requireCurrent(_ unit: InstalledUnit, for helper: HelperDescription) throws(BulkheadError) {
        guard let version = unit.version, version < InstalledUnit.currentVersion else { return }
        throw BulkheadError(
            code: .launchFailed,
            message: "The unit \(unit.name) is of version \(version), and this host needs version "
                + "\(InstalledUnit.currentVersion). Run `bulkhead \(helper.isSeparate ? "add --units" : "install")` again."
        )
    }

    /// Names the file that was verified, so that the supervisor runs no other. A host's own helper is a copy.
    private static func stamp(of helper: HelperDescription, in unit: InstalledUnit) throws(BulkheadError) -> String {
        guard var status = helper.verifiedFiles[helper.executable] else { return "-" }
        if let path = unit.executable, path != helper.executable {
            var copy = helper
            copy.executable = path
            try copy.verify()
            status = copy.verifiedFiles[path] ?? status
        }
        return "\(status.inode).\(status.size).\(status.changeTime)"
    }

    private static func advice(for error: any Error, unit: InstalledUnit) -> String {
        guard let error = error as? SystemError, !error.call.hasPrefix("open") else { return "" }
        return switch error.number {
        case _ where unit.isMasked: "An administrator has masked its unit, \(unit.name)."
        case EACCES:
            "Its unit, \(unit.name), doesn't let this user connect. Install it with --allow-user or --allow-group."
        case ENOENT, ECONNREFUSED:
            "Its unit is installed but not listening. Run `\(unit.scope.command("systemctl")) start \(unit.name)`."
        default: "See `\(unit.scope.command("systemctl")) status \(unit.name)`."
        }
    }
}
