public import BulkheadDiscovery
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// How a helper is started.
///
/// An installed systemd unit is used unless the helper beside the host is another build. `BULKHEAD_LAUNCH=systemd` or
/// `BULKHEAD_LAUNCH=direct` in the host's environment forces one way.
@nonexhaustive public enum LaunchMethod: Hashable, Sendable, CustomStringConvertible {
    /// As the host's own child.
    case direct
    /// By the system's manager, through this socket unit.
    case systemUnit(String)
    /// By the user's manager, through this socket unit.
    case userUnit(String)
    /// By this process's own host, since this process is a helper.
    case host

    fileprivate init(_ choice: HelperRoute.Choice) throws(BulkheadError) {
        let identity = try choice.find()
        let point = identity.extensionPointIdentifier
        let running = HelperRegistry.of(point: point).running.last {
            $0.identity == identity && $0.helper?.acceptsCalls == true
        }
        let description = try identity.description(for: OwnManifest.point(point))
        let launcher =
            if let helper = running?.helper { helper.launcher } else { try Launcher.choose(for: description) }
        switch launcher {
        case .direct: self = .direct
        case .broker: self = .host
        case .systemd(let unit): self = unit.scope == .system ? .systemUnit(unit.name) : .userUnit(unit.name)
        }
    }

    /// In a few words.
    public var description: String {
        switch self {
        case .direct: "direct"
        case .host: "by the host"
        case .systemUnit(let name): "system unit \(name)"
        case .userUnit(let name): "user unit \(name)"
        }
    }
}

extension AppExtensionPoint {
    /// How the point's only helper was started if it is running, and otherwise how the next call would start it.
    public var launchMethod: LaunchMethod {
        get throws { try LaunchMethod(.only(point: id)) }
    }
}

extension AppExtensionIdentity {
    /// How this helper was started if it is running, and otherwise how the next call would start it.
    public var launchMethod: LaunchMethod {
        get throws { try LaunchMethod(.identity(self)) }
    }
}
