package import BulkheadLaunch
internal import BulkheadSystem

/// Where separate extensions and the decisions about them are kept. Each has a folder for each point.
package enum ExtensionFolders {
    /// In order of preference. An extension is a folder, named by its bundle identifier.
    static func searched(for point: String) -> [(path: String, scope: UnitScope)] {
        let listed = CurrentProcess.environmentValue("XDG_DATA_DIRS").flatMap { $0.isEmpty ? nil : $0 }
        let shared = (listed ?? "/usr/local/share:/usr/share").split(separator: ":").filter { $0.hasPrefix("/") }
        return [installation(for: point, in: .user)].compactMap { $0 }.map { ($0, .user) }
            + (["/usr/local/lib", "/usr/lib"] + shared).map { ("\($0)/bulkhead/extensions/\(point)", .system) }
    }

    /// Where one is put. Nil if the user has no home.
    static func installation(for point: String, in scope: UnitScope, isPackaged: Bool = false) -> String? {
        let system = isPackaged ? "/usr/lib" : "/usr/local/lib"
        return (scope == .user ? UnitScope.userFolder("XDG_DATA_HOME", or: ".local/share") : system).map {
            "\($0)/bulkhead/extensions/\(point)"
        }
    }

    package static func approvals(for point: String, in scope: UnitScope) -> String? {
        (scope == .user ? UnitScope.userFolder("XDG_CONFIG_HOME", or: ".config") : "/etc").map {
            "\($0)/bulkhead/approvals/\(point)"
        }
    }

    package static func watched(for point: String) -> [String] {
        searched(for: point).map(\.path) + UnitScope.allCases.compactMap { approvals(for: point, in: $0) }
    }
}
