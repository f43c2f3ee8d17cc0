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

    /// Each is a client of its own. `notice` is given the name of each callback that has no result.
    func makeCaller(notice: @escaping @Sendable (String) -> Void = { _ in }) -> DynamicCaller {
        let methods = executable.interfaces.filter { $0.isHosts && $0.point == point.identifier }.flatMap(\.methods)
        let callbacks = Callbacks(notices: methods.filter { $0.result == nil }.map(\.name), notice: notice)
        return identity.caller(at: point, for: executable.standIn, callbacks: callbacks)
    }
}

/// Takes the callbacks that need no answer, such as reports of progress.
private final class Callbacks: SessionHandler {
    private let notices: [String]
    private let notice: @Sendable (String) -> Void

    init(notices: [String], notice: @escaping @Sendable (String) -> Void) {
        self.notices = notices
        self.notice = notice
    }

    func receive(_ call: IncomingCall) {
        guard notices.contains(call.method) else {
            call.fail(
                FailureHeader(.unknownMethod, text: "The `bulkhead` tool can't answer a callback that has a result."))
            return
        }
        notice(call.method)
        call.reply(.empty)
    }

    func sessionEnded(_ reason: BulkheadError) {}
}

extension Executable {
    /// The interfaces that it serves or, if it is a host, calls.
    func requireInterfaces() throws -> [InterfaceRecord] {
        try requireManifest()
        let served = bindings.map(\.point)
        let found = interfaces.filter { !$0.isHosts && (served.isEmpty || served.contains($0.point)) }
        guard !found.isEmpty else {
            throw Failure(
                "'\(name)' lists no methods to call: its point has no Interface, or it is not written in Swift.")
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
    /// A type that it passes and that JSON can't stand for.
    var unsendableType: String? {
        (parameters.compactMap(\.type) + [result ?? ""]).flatMap { $0.split { !$0.isLetter }.map(String.init) }
            .first { $0 == "XPCEndpoint" || $0 == "ReusableBuffer" }
    }
}
