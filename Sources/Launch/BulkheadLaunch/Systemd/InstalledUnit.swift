package import BulkheadSystem
internal import CBulkheadLinux

/// A helper's socket unit, under a manager that is running. Reading its file tells a host all that it needs, and is
/// much quicker than asking the manager.
package struct InstalledUnit: Hashable, Sendable {
    /// systemd ignores sections whose names start with `X-`.
    static let section: String = "[X-Bulkhead]"
    static let currentVersion: Int = bulkhead_unit_version

    package let scope: UnitScope
    package let name: String
    package let isMasked: Bool
    /// These three are nil if the unit has been replaced by a file that doesn't say.
    package private(set) var point: String?
    package private(set) var executable: String?
    private(set) var version: Int?
    /// Whether it is for an extension that was installed separately, which counts only once it is approved.
    package private(set) var isSeparate: Bool = false

    /// The units of this name: the user's and then the system's.
    package static func named(_ name: String) throws(SystemError) -> [InstalledUnit] {
        var units: [InstalledUnit] = []
        for scope in UnitScope.allCases where scope.hasRunningManager {
            if let unit = try InstalledUnit(name, in: scope) { units.append(unit) }
        }
        return units
    }

    /// All of Bulkhead's.
    package static func all() throws(SystemError) -> [InstalledUnit] {
        var units: [InstalledUnit] = []
        for scope in UnitScope.allCases where scope.hasRunningManager {
            let names = scope.unitFolders.flatMap { (try? Files.names(in: $0)) ?? [] }.filter {
                $0.hasSuffix(".socket")
            }
            for name in Set(names).sorted() {
                if let unit = try InstalledUnit(name, in: scope), unit.point != nil { units.append(unit) }
            }
        }
        return units
    }

    private init?(_ name: String, in scope: UnitScope) throws(SystemError) {
        (self.name, self.scope) = (name, scope)
        let files = scope.unitFolders.map { "\($0)/\(name)" }.compactMap { path in
            (try? FileStatus(path: path)).map { (path, $0) }
        }
        guard let first = files.first else { return nil }
        // A mask is a link to /dev/null, and what it hides still says whose unit it is.
        isMasked = first.1.size == 0
        guard let (path, _) = files.first(where: { $0.1.size > 0 }) else { return }
        var bytes: [UInt8] = []
        do { bytes = try Descriptor(reading: path).contents() } catch { if error.isExhaustion { throw error } }
        let lines = bytes.split { $0 == 0x0A || $0 == 0x0D }.map { String(decoding: $0, as: UTF8.self) }.drop {
            $0 != Self.section
        }
        func value(_ key: String) -> String? {
            lines.first { $0.hasPrefix(key) }.map { String($0.dropFirst(key.count)) }
        }
        (point, executable) = (value("Point="), value("Executable="))
        version = point.map { _ in value("Version=").flatMap { Int($0) } ?? 1 }
        isSeparate = value("Extension=") != nil
    }

    package var socketPath: String { "\(scope.runtimeFolder)/\(UnitName(socket: name).socketPath)" }

    package var journalCommand: String { "\(scope.command("journalctl")) -u '\(UnitName(socket: name).stem)*'" }

    /// False only when the two can be seen to differ, so that a broken or masked unit is reported and not got round.
    package func runsSameBuild(as other: String) throws(SystemError) -> Bool {
        guard let executable, let installed = try ELFFile.open(executable), let bundled = try ELFFile.open(other) else {
            return true
        }
        if let first = installed.buildID(), let second = bundled.buildID() { return first == second }
        return executable == other ? true : try Files.haveSameContents(executable, other)
    }
}
