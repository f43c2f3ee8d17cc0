/// Something that a confined helper may do beyond its level.
package struct Permission: Codable, Hashable, Sendable {
    package enum Kind: String, Codable, CaseIterable, Sendable {
        /// `subject` is a file or folder that is absolute or starts with `~/`.
        case readPath, writePath, programFolder
        /// `subject` is its name.
        case environmentVariable, credential
        /// `subject` is its identifier.
        case extensionPoint
        /// `subject` is a host's name or address or, in an open point's definition, `*` for any.
        case fetchHost
        /// `subject` is its name.
        case vaultGroup
        /// `subject` is the absolute path of a folder or a library, in which `*` stands for any part of a name.
        case loadableModules
        /// `subject` is its absolute path.
        case unixSocket
        /// `subject` is the name that the host grants it under. One folder may have none.
        case readChosenFolder, writeChosenFolder, readChosenFile, writeChosenFile
        /// These have no subject.
        case temporaryFolder, fonts, stateFolder, runtimeFolder, network
    }

    /// The most files and folders that a host can grant to one helper at run time.
    package static let mostChosenPaths: Int = 8

    package var kind: Kind
    package var subject: String
    package var reason: String
    /// What a variable is set to, in place of the host's value.
    package var value: String?
    package var allowsPlainHTTP: Bool?
    /// SHA-256 digests of public keys, in base64.
    package var pins: [String]?
    /// For a vault's group, the keys of the separate extensions that may have it. Only a definition can give these.
    package var signers: [String]?
    /// For a path beneath the one that the point allows, that one. No link between the two is followed.
    package var within: String?

    package init(_ kind: Kind, _ subject: String = "", reason: String) {
        (self.kind, self.subject, self.reason) = (kind, subject, reason)
    }

    package init(from decoder: any Decoder) throws {
        let fields = try decoder.container(keyedBy: CodingKeys.self)
        kind = try fields.decode(Kind.self, forKey: .kind)
        subject = try fields.decodeIfPresent(String.self, forKey: .subject) ?? ""
        reason = try fields.decode(String.self, forKey: .reason)
        value = try fields.decodeIfPresent(String.self, forKey: .value)
        allowsPlainHTTP = try fields.decodeIfPresent(Bool.self, forKey: .allowsPlainHTTP)
        pins = try fields.decodeIfPresent([String].self, forKey: .pins)
        signers = try fields.decodeIfPresent([String].self, forKey: .signers)
        if kind == .fetchHost { subject = subject.lowercased() }
    }

    /// The point that it lets a helper reach.
    package var point: String? {
        kind == .extensionPoint ? subject : stockHelper?.point
    }

    package var stockHelper: StockHelper? { StockHelper.all.first { $0.permission == kind } }

    package var isPath: Bool { kind == .readPath || kind == .writePath || kind == .programFolder }

    /// Whether it takes something from one host, which a helper that serves many can't be given.
    package var needsOwnHelper: Bool { kind == .vaultGroup || choice != nil }

    /// What it lets a host grant at run time.
    package var choice: (isFolder: Bool, isWritable: Bool)? {
        switch kind {
        case .readChosenFolder, .writeChosenFolder: (true, kind == .writeChosenFolder)
        case .readChosenFile, .writeChosenFile: (false, kind == .writeChosenFile)
        default: nil
        }
    }

    /// Completes "It may …".
    package var action: String {
        switch kind {
        case .readPath: "read \(subject)"
        case .writePath: "read and write \(subject)"
        case .programFolder: "read and run the programs in \(subject)"
        case .environmentVariable:
            value.map { "have the environment variable \(subject) set to \($0.debugDescription)" }
                ?? "read the environment variable \(subject)"
        case .loadableModules: "load the modules in \(subject)"
        case .unixSocket: "connect to the socket \(subject)"
        case .temporaryFolder: "keep temporary files in a folder of its own"
        case .fonts: "read the system's fonts"
        case .credential: "read the credential \(subject)"
        case .extensionPoint: "call the extension point \(subject)"
        case .fetchHost:
            "fetch from \(subject == "*" ? "any host that it names" : subject)"
                + (allowsPlainHTTP == true ? ", also without encryption" : "")
                + (pins.map { ", with \($0.count) pinned keys" } ?? "")
        case .stateFolder: "keep files in a folder of its own"
        case .runtimeFolder: "keep files in memory until the user logs out"
        case .vaultGroup: "use the secrets and keys in the vault's group \(subject)"
        case .network: "use the whole network"
        case .readChosenFolder, .writeChosenFolder, .readChosenFile, .writeChosenFile:
            "read \(choice!.isWritable ? "and write " : "")a \(choice!.isFolder ? "folder" : "file") that its host chooses"
                + (subject.isEmpty ? "" : " as \(subject)")
        }
    }
}
