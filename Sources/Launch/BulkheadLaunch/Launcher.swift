internal import BulkheadManifest
package import BulkheadSystem

/// The ways to get a connected socket to a confined process.
package enum Launcher: Sendable {
    case direct
    case systemd(InstalledUnit)
    /// This process is itself a helper, and asks its host.
    case broker

    private static let variable: String = "BULKHEAD_LAUNCH"

    /// An installed unit, unless this helper is another build and each host has its own. Whether the unit works is not looked at: one
    /// that an administrator has stopped or restricted must refuse, not be got round.
    package static func choose(for helper: HelperDescription) throws(BulkheadError) -> Launcher {
        if Inheritance.broker != nil { return .broker }
        let forced = CurrentProcess.environmentValue(variable) ?? ""
        guard ["", "direct", "systemd"].contains(forced) else {
            throw BulkheadError(
                code: .launchFailed,
                message: "\(variable) is '\(forced.printable)'. Set it to 'direct' or 'systemd', or unset it.")
        }
        if forced == "direct" { return .direct }
        let units: [InstalledUnit]
        do {
            // An extension's unit is for the very files that were approved.
            units = try InstalledUnit.named(UnitName(helper).socket).filter {
                helper.isSeparate ? $0.executable ?? helper.executable == helper.executable : !$0.isSeparate
            }
            // A tenant's state is elsewhere under a system unit, so no difference in builds may choose between them.
            if helper.tenant != nil, let unit = units.first { return .systemd(unit) }
            for unit in units where try unit.runsSameBuild(as: helper.executable) { return .systemd(unit) }
            // A helper of this host's own would share nothing with the other hosts.
            if helper.policy.lifecycle == .shared, let unit = units.first {
                helper.warnOnce(
                    "is shared, so its unit serves this host although that runs another build. To use the build beside "
                        + "the host, run `bulkhead install` again or set \(variable)=direct.")
                return .systemd(unit)
            }
        } catch {
            throw BulkheadError(launching: helper.name, cause: error)
        }
        guard forced == "systemd" else { return .direct }
        if let unit = units.first { return .systemd(unit) }
        let command =
            helper.isSeparate ? "`bulkhead add --units` for it" : "`bulkhead install --user` or `--system` on this host"
        let reason =
            UnitScope.allCases.contains(where: \.hasRunningManager)
            ? "no unit is installed for the helper '\(helper.name)'. Run \(command)."
            : "no systemd manager is running."
        throw BulkheadError(code: .launchFailed, message: "\(variable) is 'systemd', but \(reason)")
    }

    package func launch(_ helper: HelperDescription, with inputs: LaunchInputs, loop: any EventDispatcher)
        throws(BulkheadError) -> LaunchedProcess
    {
        switch self {
        case .direct: try DirectLauncher.launch(helper, with: inputs, loop: loop)
        case .systemd(let unit): try RemoteProcess.launch(helper, with: inputs, through: unit, loop: loop)
        case .broker: try RemoteProcess.launchThroughBroker(helper, socket: inputs.socket, loop: loop)
        }
    }

    /// It throws `LaunchedTemplate.Unfit` if it can tell at once that there can be no forks. A broker makes none.
    package func launchTemplate(_ helper: HelperDescription, signers: String, loop: any EventDispatcher) throws
        -> LaunchedTemplate
    {
        var inputs = LaunchInputs(socket: -1)
        inputs.signers = signers
        inputs.isForTemplate = true
        guard case .systemd(let unit) = self else {
            return try DirectLauncher.launchTemplate(helper, with: inputs, loop: loop)
        }
        return try RemoteProcess.launchTemplate(helper, with: inputs, through: unit, loop: loop)
    }
}
