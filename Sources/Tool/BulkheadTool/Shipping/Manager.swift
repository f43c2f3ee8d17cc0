internal import BulkheadLaunch
internal import BulkheadSystem
internal import CBulkheadSystemd
internal import Glibc

/// A systemd manager, over sd-bus.
final class Manager {
    private static let root: String = "/org/freedesktop/systemd1"
    private static let destination: String = "org.freedesktop.systemd1"

    private let scope: UnitScope
    private var lock: Descriptor?
    private var bus: OpaquePointer?

    init(_ scope: UnitScope) throws {
        self.scope = scope
        guard scope.hasRunningManager else { throw Failure(Self.adviceWhenAbsent(scope)) }
        if (scope == .system ? sd_bus_open_system(&bus) : sd_bus_open_user(&bus)) >= 0 { return }
        // With no D-Bus broker, the manager's own user can still reach it directly.
        let escaped = "\(scope.runtimeFolder)/systemd/private".utf8.map {
            "%" + String(0x100 + Int($0), radix: 16).dropFirst()
        }
        try check(sd_bus_new(&bus))
        try check(sd_bus_set_address(bus, "unix:path=" + escaped.joined()))
        try check(sd_bus_start(bus))
    }

    deinit { sd_bus_flush_close_unref(bus) }

    static func adviceWhenAbsent(_ scope: UnitScope) -> String {
        scope == .system
            ? "systemd is not running here. Hosts launch their helpers directly, and `bulkhead bundle` ships them that way."
            : "This user has no systemd manager running. Log in through logind, or run `loginctl enable-linger`."
    }

    /// Waits for any other run of this tool that is changing this manager's units, and keeps later ones waiting.
    func takeTurn() throws {
        let path = "\(scope.runtimeFolder)/bulkhead-install.lock"
        let file = Descriptor(
            owning: try systemCall("open \(path)") { open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0o600) })
        while try !file.tryLock() { usleep(20_000) }
        lock = consume file
    }

    /// Whether a service has failed and is waiting to be tried again.
    func isRestarting(_ unit: String) throws -> Bool {
        property("SubState", of: "Unit", at: try path(of: unit)) == "auto-restart"
    }

    private func path(of unit: String) throws -> String {
        try call("LoadUnit", unit) { try nextText(in: $0, type: "o") }
    }

    var version: String? { property("Version", of: "Manager", at: Self.root) }

    func reload() throws { try call("Reload") }

    /// Each of these returns when the manager has done it.
    func start(_ unit: String) throws {
        try runJob("StartUnit", unit)
        guard try state(of: unit) != "active" else { return }
        throw Failure("\(unit) did not start. See `\(scope.command("journalctl")) -u \(unit)`.")
    }

    /// Does nothing to a unit that isn't running.
    func stop(_ unit: String) throws { if try state(of: unit) != "inactive" { try runJob("StopUnit", unit) } }

    func restartIfRunning(_ unit: String) throws { try runJob("TryRestartUnit", unit) }

    /// Such as `active`, `inactive` or `failed`.
    func state(of unit: String) throws -> String {
        property("ActiveState", of: "Unit", at: try path(of: unit)) ?? "unknown"
    }

    /// What a service has last said of itself.
    func statusLine(of unit: String) throws -> String? { property("StatusText", of: "Service", at: try path(of: unit)) }

    /// The names of a helper's services that are running.
    func runningServices(of name: UnitName) throws -> [String] {
        let states = ["active", "activating", "deactivating"]
        return try call("ListUnitsByPatterns", lists: [states, name.servicePatterns]) { reply in
            var names: [String] = []
            try check(sd_bus_message_enter_container(reply, Self.code("a"), "(ssssssouso)"))
            while sd_bus_message_enter_container(reply, Self.code("r"), "ssssssouso") > 0 {
                names.append(try nextText(in: reply, type: "s"))
                try check(sd_bus_message_skip(reply, "sssssouso"))
                try check(sd_bus_message_exit_container(reply))
            }
            return names
        }
    }

    private func runJob(_ method: String, _ unit: String) throws {
        let job = try call(method, unit, "replace") { try nextText(in: $0, type: "o") }
        // A job's object goes when it is done, and the unit's own timeouts bound that.
        while property("State", of: "Job", at: job) != nil { usleep(5000) }
    }

    private func property(_ name: String, of interface: String, at path: String) -> String? {
        var text: UnsafeMutablePointer<CChar>?
        defer { free(text) }
        sd_bus_get_property_string(bus, Self.destination, path, "\(Self.destination).\(interface)", name, nil, &text)
        return text.map { String(cString: $0) }
    }

    private func call(_ method: String) throws { try call(method) { _ in } }

    private func call<Value>(
        _ method: String, _ texts: String..., lists: [[String]] = [], read: (OpaquePointer?) throws -> Value
    ) throws -> Value {
        var (request, reply): (OpaquePointer?, OpaquePointer?)
        var error = sd_bus_error()
        defer {
            sd_bus_message_unref(request)
            sd_bus_message_unref(reply)
            sd_bus_error_free(&error)
        }
        try check(
            sd_bus_message_new_method_call(
                bus, &request, Self.destination, Self.root, "\(Self.destination).Manager", method))
        for text in texts { try check(sd_bus_message_append_basic(request, Self.code("s"), text)) }
        for list in lists {
            try check(sd_bus_message_open_container(request, Self.code("a"), "s"))
            for text in list { try check(sd_bus_message_append_basic(request, Self.code("s"), text)) }
            try check(sd_bus_message_close_container(request))
        }
        let result = sd_bus_call(bus, request, 0, &error, &reply)
        if result < 0, let message = error.message {
            throw Failure("systemd refused \(method): \(String(cString: message))")
        }
        try check(result)
        return try read(reply)
    }

    private func nextText(in message: OpaquePointer?, type: Unicode.Scalar) throws -> String {
        var text: UnsafePointer<CChar>?
        try check(withUnsafeMutablePointer(to: &text) { sd_bus_message_read_basic(message, Self.code(type), $0) })
        return text.map { String(cString: $0) } ?? ""
    }

    private static func code(_ type: Unicode.Scalar) -> CChar { CChar(type.value) }

    private func check(_ result: Int32) throws {
        if result < 0 {
            throw Failure(
                "Can't talk to the \(scope.rawValue) manager: \(SystemError(call: "sd-bus", number: -result)).")
        }
    }
}
