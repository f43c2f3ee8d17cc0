package import BulkheadLinux
internal import BulkheadManifest
package import BulkheadSession

/// The two ways to get a connected socket to a confined process.
package enum Launcher: Sendable {
    case direct
    case systemd(InstalledUnit)

    private static let variable: String = "BULKHEAD_LAUNCH"

    /// An installed unit, unless it runs another build than this helper. Whether the unit works is not looked at: one
    /// that an administrator has stopped or restricted must refuse, not be got round.
    package static func choose(for helper: HelperDescription) throws(BulkheadError) -> Launcher {
        let forced = CurrentProcess.environmentValue(variable) ?? ""
        guard ["", "direct", "systemd"].contains(forced) else {
            throw BulkheadError(
                code: .launchFailed,
                message: "\(variable) is '\(forced.printable)'. Set it to 'direct' or 'systemd', or unset it.")
        }
        if forced == "direct" { return .direct }
        let units: [InstalledUnit]
        do {
            units = try InstalledUnit.named(UnitName(helper.binding).socket)
            for unit in units where try unit.runsSameBuild(as: helper.executable) { return .systemd(unit) }
        } catch {
            throw BulkheadError(launching: helper.name, cause: error)
        }
        guard forced == "systemd" else { return .direct }
        if let unit = units.first { return .systemd(unit) }
        let reason =
            UnitScope.allCases.contains(where: \.hasRunningManager)
            ? "no unit is installed for the helper '\(helper.name)'. Run `bulkhead install --user` or `--system` on this host."
            : "no systemd manager is running."
        throw BulkheadError(code: .launchFailed, message: "\(variable) is 'systemd', but \(reason)")
    }

    package func launch(_ helper: HelperDescription, loop: EventLoop) throws(BulkheadError) -> (
        SocketTransport, any LaunchedProcess
    ) {
        switch self {
        case .direct: try DirectLauncher.launch(helper, loop: loop)
        case .systemd(let unit): try SupervisedProcess.launch(helper, through: unit, loop: loop)
        }
    }
}
