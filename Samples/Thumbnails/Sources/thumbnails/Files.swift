import Bulkhead
import FoundationEssentials
import Glibc

/// The host opens a file, and leaves reading it to the helper.
func openInput(_ path: String) throws -> SharedFile {
    var status = stat()
    guard stat(path, &status) == 0, access(path, R_OK) == 0 else { throw Failure.system }
    guard status.st_mode & S_IFMT == S_IFREG else { throw Failure("not a regular file") }
    return try SharedFile(reading: path)
}

/// Where thumbnails go. It overwrites neither an input nor a thumbnail that this run has made from another file.
struct OutputFolder {
    private let folder: URL
    private let inputs: Set<[UInt]>
    /// The input that each name has been used for.
    private var sources: [String: String] = [:]

    init(_ path: String, protecting files: [String]) throws {
        folder = URL(filePath: path, directoryHint: .isDirectory)
        inputs = Set(files.compactMap(Self.identity))
        try? FileManager.default.createDirectory(at: folder, withIntermediateDirectories: true)
        guard access(path + "/.", W_OK) == 0 else { throw Failure("can't write to this folder (\(Failure.system))") }
    }

    mutating func write(_ thumbnail: SharedBuffer, madeFrom input: String) throws {
        let name = URL(filePath: input).lastPathComponent
        let destination = folder.appending(path: name)
        if let identity = Self.identity(of: destination.path), inputs.contains(identity) {
            throw Failure("its thumbnail would overwrite an input; choose another --output")
        }
        if let earlier = sources[name], Self.identity(of: earlier) != Self.identity(of: input) {
            throw Failure("its thumbnail would overwrite that of \(earlier)")
        }
        try Data(thumbnail).write(to: destination, options: .atomic)
        sources[name] = input
    }

    private static func identity(of path: String) -> [UInt]? {
        var status = stat()
        return stat(path, &status) == 0 ? [status.st_dev, status.st_ino] : nil
    }
}
