internal import Bulkhead
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// The helper that an executable is, or that it is the host of, for this tool to call in a host's place.
struct ChosenHelper: Sendable {
    let executable: Executable
    let point: PointRecord
    let identity: AppExtensionIdentity

    init(for identifier: String, of executable: Executable) throws {
        guard let point = executable.points.first(where: { $0.identifier == identifier }) else {
            throw Failure("'\(executable.name)' has no definition of '\(identifier)'.")
        }
        self.executable = executable
        self.point = point
        identity =
            try executable.bindings.first { $0.point == identifier }.map {
                AppExtensionIdentity(binding: $0, executable: executable.path)
            }
            ?? HelperSearch(for: point, host: executable.path).only()
    }

    /// Each is a client of its own.
    func makeCaller() -> DynamicCaller { identity.caller(at: point, for: executable.standIn) }
}

extension Executable {
    /// The interfaces that it serves or, if it is a host, calls.
    func requireInterfaces() throws -> [InterfaceRecord] {
        try requireManifest()
        let served = bindings.map(\.point)
        let found = interfaces.filter { !$0.isHosts && (served.isEmpty || served.contains($0.point)) }
        guard !found.isEmpty else {
            throw Failure("'\(name)' lists no methods to call: its point has no Interface, or it is not written in Swift.")
        }
        return found
    }

    /// An installed helper finds the others by their units, and knows the points that they use in turn from them.
    var standIn: StandInHost {
        let usesUnits = !bindings.isEmpty && CurrentProcess.environmentValue("BULKHEAD_LAUNCH") == "systemd"
        var known = points
        for unit in usesUnits ? (try? InstalledUnit.all()) ?? [] : [] where !unit.isSeparate {
            guard !known.contains(where: { $0.identifier == unit.point }), let path = unit.executable else { continue }
            known += ((try? Executable(path).points) ?? []).filter { $0.identifier == unit.point }
        }
        return StandInHost(path: path, points: known, usesUnits: usesUnits)
    }
}

extension InterfaceRecord.Method {
    /// Whether it passes an `XPCEndpoint`, which JSON can't stand for.
    var hasEndpoint: Bool {
        (parameters.compactMap(\.type) + [result ?? ""]).contains { $0.split { !$0.isLetter }.contains("XPCEndpoint") }
    }
}
