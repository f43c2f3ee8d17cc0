public import BulkheadDiscovery
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// The way in which a helper is started.
///
/// Bulkhead uses the helper's systemd unit if one is installed, unless the helper beside the host is a different build.
/// To force one way, set `BULKHEAD_LAUNCH=systemd` or `BULKHEAD_LAUNCH=direct` in the host's environment.
@nonexhaustive public enum LaunchMethod: Hashable, Sendable, CustomStringConvertible {
    /// The host launches the helper directly, as a child process.
    case direct
    /// The system's systemd manager starts the helper, through the socket unit of this name.
    case systemUnit(String)
    /// The user's systemd manager starts the helper, through the socket unit of this name.
    case userUnit(String)
    /// This process is itself a helper, so its host starts the other helper for it.
    case host

    fileprivate init(_ identity: AppExtensionIdentity) throws(BulkheadError) {
        let point = identity.extensionPointIdentifier
        let running = HelperRegistry.of(point: point).running.last {
            $0.identity == identity && $0.helper.acceptsCalls
        }
        let description = try identity.description(for: OwnManifest.point(point))
        let launcher =
            if let origin = running?.helper.origin { origin.launcher } else { try Launcher.choose(for: description) }
        switch launcher {
        case .direct: self = .direct
        case .broker: self = .host
        case .systemd(let unit): self = unit.scope == .system ? .systemUnit(unit.name) : .userUnit(unit.name)
        }
    }

    /// The launch method in a few words, such as `direct`.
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
    /// How the point's only helper was started or, if it isn't running, how the next call would start it.
    ///
    /// - Throws: ``BulkheadError`` if Bulkhead can't choose a helper or a launcher. For example, the code is
    ///   `ambiguousHelper` if several helpers serve the point.
    public var launchMethod: LaunchMethod {
        get throws { try LaunchMethod(.only(for: id)) }
    }
}

extension AppExtensionIdentity {
    /// How this helper was started or, if it isn't running, how the next call would start it.
    ///
    /// - Throws: ``BulkheadError`` if the point's definition doesn't allow the helper, or Bulkhead can't choose a
    ///   launcher.
    public var launchMethod: LaunchMethod {
        get throws { try LaunchMethod(self) }
    }
}
