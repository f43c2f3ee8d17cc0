internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSystem
internal import FoundationEssentials

/// What `install` put in place for one host. It lets an upgrade and `uninstall` remove just that, even when the host's
/// executable has changed or gone, and leave what another host of the same package still needs.
struct Receipt: Codable, Equatable {
    private static let currentFormat: Int = 1

    private(set) var format: Int = currentFormat
    /// The host's file name.
    let host: String
    let files: [String]
    /// Who may connect, which an upgrade keeps.
    private let users: [String]
    private let group: String?
    /// The apps whose vaults it uses.
    var vaults: [String]?
    /// The user who gets a store that all users had in common, while there is one.
    var vaultOwner: UInt32?

    init(host: String, files: [String], access: UnitFiles.Access) {
        (self.host, self.files, users, group) = (host, files.sorted(), access.users, access.group)
    }

    var access: UnitFiles.Access { UnitFiles.Access(users: users, group: group) }

    /// By their installed paths. With no executable to say which bundles are its, the name alone decides.
    static func all(named name: String, of host: Executable?, in layout: Layout) throws -> [String: Receipt] {
        try all(in: layout).filter { path, receipt in
            receipt.host == name
                && host?.points.contains { $0.bundleIdentifier == Files.name(of: Files.parent(of: path)) } != false
        }
    }

    var sockets: [String] {
        Array(Set(files.filter { $0.contains("/\(UnitName.wantsFolder)/") }.map(Files.name))).sorted()
    }

    /// Beside the helpers of the host's first bundle.
    static func path(host: String, bundle: String, in layout: Layout) -> String {
        "\(layout.programsFolder)/\(bundle)/\(host).\(layout.scope.rawValue).installed"
    }

    /// All in a layout, by their installed paths.
    static func all(in layout: Layout) throws -> [String: Receipt] {
        var receipts: [String: Receipt] = [:]
        for bundle in (try? Files.names(in: layout.onDisk(layout.programsFolder))) ?? [] {
            let folder = "\(layout.programsFolder)/\(bundle)"
            for name in (try? Files.names(in: layout.onDisk(folder))) ?? []
            where name.hasSuffix(".\(layout.scope.rawValue).installed") {
                let path = "\(folder)/\(name)"
                let data = Data(try Descriptor(reading: layout.onDisk(path)).contents())
                guard let receipt = try? JSONDecoder().decode(Receipt.self, from: data), receipt.format == currentFormat
                else {
                    throw Failure(
                        "Can't read '\(layout.onDisk(path))'. It is damaged, or from a later version of this tool.")
                }
                receipts[path] = receipt
            }
        }
        return receipts
    }
}
