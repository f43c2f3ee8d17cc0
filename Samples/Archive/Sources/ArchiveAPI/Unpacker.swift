import Bulkhead
import FoundationEssentials

/// Reads archives that nobody has vouched for. Its streams throw ``InvalidArchive``.
public protocol Unpacker: Sendable {
    func entries(of archive: SharedFile) async throws -> AsyncThrowingStream<Entry, any Error>
    /// Each entry, followed by its data if it is a file.
    func contents(of archive: SharedFile) async throws -> AsyncThrowingStream<Piece, any Error>
}

/// What the helper may tell its host.
public protocol ProgressDisplay: Sendable {
    /// How much of the archive's file has been read.
    func show(bytesRead: Int) async throws
}

extension AppExtensionPoint {
    @Definition
    public static var unpacker: AppExtensionPoint {
        Name("unpacker")
        Interface(Unpacker.self)
        HostInterface(ProgressDisplay.self)
        EnhancedSecurity()
        MemoryLimit(mebibytes: 1024)
        MessageLimit(mebibytes: 1)
    }
}

/// What an archive says of one of its members. Names are bytes, as they are on disk.
public struct Entry: Codable, Sendable, Equatable {
    public enum Kind: Codable, Sendable, Equatable {
        case file
        case folder
        case symbolicLink(to: Data)
        case hardLink(to: Data)
        /// A device, a pipe or a socket.
        case special
    }

    public var path: Data
    public var kind: Kind
    public var size: Int64
    public var mode: UInt32
    /// In seconds since 1970.
    public var modified: Int?

    public init(path: Data, kind: Kind, size: Int64 = 0, mode: UInt32 = 0o644, modified: Int? = nil) {
        (self.path, self.kind, self.size, self.mode, self.modified) = (path, kind, size, mode, modified)
    }
}

public enum Piece: Codable, Sendable {
    case entry(Entry)
    case data(Data)
    /// The file has had all of its data, and has passed any checksum.
    case endOfFile
}

public struct InvalidArchive: Error, Codable, CustomStringConvertible {
    public let reason: String

    public init(reason: String) { self.reason = reason }

    public var description: String { "can't read the archive: \(reason)" }
}
