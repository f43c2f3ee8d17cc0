import ArchiveAPI
import FoundationEssentials
import Glibc

struct Failure: Error, CustomStringConvertible {
    let description: String

    init(_ description: String) { self.description = description }

    /// Throws the reason if a system call has failed.
    @discardableResult
    static func check(_ result: Int32) throws(Failure) -> Int32 {
        guard result < 0 else { return result }
        throw Failure(errno == EEXIST ? "it exists already" : String(cString: strerror(errno)))
    }
}

/// A path below the output folder. It trusts nothing, since the archive may have taken over the helper.
struct InnerPath: Hashable {
    /// As C strings. There are none for the folder itself.
    let names: [[CChar]]

    init(_ path: Data) throws(Failure) {
        let parts = path.split(separator: UInt8(ascii: "/")).filter { !$0.elementsEqual(".".utf8) }
        guard !path.isEmpty, path.count < PATH_MAX, !path.contains(0) else { throw Failure("its name can't be used") }
        guard path.first != UInt8(ascii: "/"), !parts.contains(where: { $0.elementsEqual("..".utf8) }) else {
            throw Failure("its name leads out of the output folder")
        }
        names = parts.map(\.cString)
    }

    /// Whether a link here to `target` stays inside. After a name, which may be another link, `..` could go anywhere.
    func canLink(to target: Data) -> Bool {
        let goesUp = target.split(separator: UInt8(ascii: "/")).filter { !$0.elementsEqual(".".utf8) }.map {
            $0.elementsEqual("..".utf8)
        }
        return !target.isEmpty && target.first != UInt8(ascii: "/") && !target.contains(0)
            && goesUp.prefix { $0 }.count < names.count && !goesUp.drop { $0 }.contains(true)
    }
}

final class Descriptor {
    let number: Int32

    init(_ result: Int32) throws(Failure) { number = try Failure.check(result) }

    deinit { close(number) }
}

/// The output folder. It follows no link beneath that, and replaces nothing.
struct Destination {
    private let root: Descriptor
    /// Hard links may lead only to these. Extraction ends if one of them is left unfinished.
    private var files: Set<InnerPath> = []

    init(_ path: String) throws(Failure) {
        try? FileManager.default.createDirectory(atPath: path, withIntermediateDirectories: true)
        root = try Descriptor(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC))
    }

    /// For a file, returns where its data goes.
    mutating func create(_ entry: Entry) throws(Failure) -> PartialFile? {
        let path = try InnerPath(entry.path)
        switch entry.kind {
        case .folder:
            _ = try folder(path.names[...])
        case .file:
            let (folder, name) = try place(of: path)
            let file = try PartialFile(name, in: folder, for: entry)
            files.insert(path)
            return file
        case .symbolicLink(let target):
            guard path.canLink(to: target) else { throw Failure("it links out of the output folder") }
            let (folder, name) = try place(of: path)
            try Failure.check(symlinkat(target.cString, folder.number, name))
        case .hardLink(let target):
            guard let original = try? InnerPath(target), files.contains(original) else {
                throw Failure("it links to a file that this archive hasn't supplied")
            }
            let (from, to) = (try place(of: original), try place(of: path))
            try Failure.check(linkat(from.folder.number, from.name, to.folder.number, to.name, 0))
        case .special:
            throw Failure("it is a device, a pipe or a socket")
        }
        return nil
    }

    private func place(of path: InnerPath) throws(Failure) -> (folder: Descriptor, name: [CChar]) {
        guard let name = path.names.last else { throw Failure("its name can't be used") }
        return (try folder(path.names.dropLast()), name)
    }

    private func folder(_ names: ArraySlice<[CChar]>) throws(Failure) -> Descriptor {
        var folder = root
        for name in names {
            if mkdirat(folder.number, name, 0o777) < 0, errno != EEXIST { try Failure.check(-1) }
            let inner = openat(folder.number, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
            if inner < 0, errno == ENOTDIR || errno == ELOOP { throw Failure("a link or a file is in its way") }
            folder = try Descriptor(inner)
        }
        return folder
    }
}

/// A file that is being written. It removes itself unless it is finished.
final class PartialFile {
    private let name: [CChar]
    private let folder: Descriptor
    private let file: Descriptor
    private let modified: Int?
    private var isFinished: Bool = false

    fileprivate init(_ name: [CChar], in folder: Descriptor, for entry: Entry) throws(Failure) {
        file = try Descriptor(openat(folder.number, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, entry.mode & 0o777))
        (self.name, self.folder, modified) = (name, folder, entry.modified)
    }

    deinit { if !isFinished { unlinkat(folder.number, name, 0) } }

    func append(_ data: Data) throws(Failure) {
        var rest = data
        while !rest.isEmpty {
            let count = rest.withUnsafeBytes { write(file.number, $0.baseAddress, $0.count) }
            rest = rest.dropFirst(Int(try Failure.check(Int32(count))))
        }
    }

    func finish() {
        if let modified { futimens(file.number, Array(repeating: timespec(tv_sec: modified, tv_nsec: 0), count: 2)) }
        isFinished = true
    }
}

extension Data {
    fileprivate var cString: [CChar] { map { CChar(truncatingIfNeeded: $0) } + [0] }
}
