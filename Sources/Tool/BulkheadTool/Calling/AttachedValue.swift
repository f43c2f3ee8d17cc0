internal import Bulkhead
internal import BulkheadRuntime
internal import BulkheadSystem
internal import FoundationEssentials
internal import Glibc

/// Turns JSON into files and buffers.
enum AttachedValue {
    /// It is opened only when the call is made, so that a mistake in the arguments empties no file.
    private struct Path: Encodable, Sendable {
        enum Use { case reading, writing, copying }

        let path: String
        let use: Use

        func encode(to encoder: any Encoder) throws {
            switch use {
            case .reading: try SharedFile(reading: path).encode(to: encoder)
            case .writing: try SharedFile(writing: path).encode(to: encoder)
            case .copying: try SharedBuffer(copying: SharedFile(reading: path).rest()).encode(to: encoder)
            }
        }
    }

    /// With `files`, a file is an index among those, and no path is opened.
    static func converting(_ json: JSON, to type: String, among files: [SharedFile]?, at place: String)
        throws(UsageError) -> DynamicValue
    {
        if let files, type == "SharedFile" {
            guard case .number(let numeral) = json, let index = numeral.integer(Int.self), files.indices.contains(index)
            else {
                throw UsageError("'\(place)' must be the index of a descriptor that was sent")
            }
            return .attached(DynamicValue.Attachment(files[index]))
        }
        var (key, text): (String?, String?)
        if case .text(let given) = json { text = given }
        if case .record(let entries) = json, entries.count == 1, case .text(let given) = entries[0].value {
            (key, text) = (entries[0].key, given)
        }
        switch (type, key, text) {
        case ("SharedFile", nil, let path?), ("SharedFile", "read", let path?):
            return try file(path, .reading, at: place)
        case ("SharedFile", "write", let path?): return try file(path, .writing, at: place)
        case ("SharedFile", _, _): throw UsageError(#"'\#(place)' must be a path to read, or {"write": PATH}"#)
        case ("SharedBuffer", "read", let path?) where files == nil: return try file(path, .copying, at: place)
        default:
            guard key == nil, let data = text.flatMap({ Data(base64Encoded: $0.filter { !$0.isWhitespace }) }),
                let buffer = try? SharedBuffer(copying: data)
            else { throw UsageError(#"'\#(place)' must be base64, or {"read": PATH}"#) }
            return .attached(DynamicValue.Attachment(buffer))
        }
    }

    private static func file(_ path: String, _ use: Path.Use, at place: String) throws(UsageError) -> DynamicValue {
        let status = try? FileStatus(path: path)
        let isNew = use == .writing && status == nil
        guard status?.isDirectory != true else {
            throw UsageError("'\(place)' names a folder, \(path.debugDescription)")
        }
        guard access(isNew ? Files.parent(of: path) : path, use == .writing ? W_OK : R_OK) == 0 else {
            let reason = SystemError(call: "access", number: errno).reason
            throw UsageError("'\(place)' names \(path.debugDescription), which can't be opened: \(reason)")
        }
        return .attached(DynamicValue.Attachment(Path(path: path, use: use)))
    }
}

/// The files of a reply, to be passed on as they are.
final class SentFiles: Sendable {
    private let files: Lock<[SharedFile]> = Lock([])

    var all: [SharedFile] { files.withLock { $0 } }

    /// Returns its index.
    fileprivate func add(_ file: SharedFile) -> Int {
        files.withLock { files in
            files.append(file)
            return files.count - 1
        }
    }
}

extension DynamicValue {
    /// With its files and buffers as data, and its streams as lists. It reads each to its end. With `files`, a file goes
    /// there instead, and leaves its index.
    func flattened(passing files: SentFiles? = nil) async throws -> DynamicValue {
        switch self {
        case .list(let list): return try await .list(Self.flatten(list, files))
        case .record(let fields):
            let sorted = fields.sorted { $0.key < $1.key }
            return try await .record(
                Dictionary(uniqueKeysWithValues: zip(sorted.map(\.key), Self.flatten(sorted.map(\.value), files))))
        case .attached(let attachment):
            if let buffer = attachment.value as? SharedBuffer { return .data(Data(buffer)) }
            if let file = attachment.value as? SharedFile {
                if let files { return .integer(Int128(files.add(file))) }
                return try await .data(BlockingPool.perform(.files) { try file.rest() })
            }
            var items: [DynamicValue] = []
            if let stream { for try await item in stream { items.append(try await item.flattened(passing: files)) } }
            return .list(items)
        default: return self
        }
    }

    /// All at once, since a helper may feed several streams or pipes in turn.
    private static func flatten(_ values: [DynamicValue], _ files: SentFiles?) async throws -> [DynamicValue] {
        var results = values
        try await withThrowingTaskGroup(of: (Int, DynamicValue).self) { group in
            for (index, value) in values.enumerated() where value.hasAttachments {
                group.addTask { (index, try await value.flattened(passing: files)) }
            }
            for try await (index, result) in group { results[index] = result }
        }
        return results
    }

    private var hasAttachments: Bool {
        switch self {
        case .attached: true
        case .list(let list): list.contains(where: \.hasAttachments)
        case .record(let fields): fields.values.contains(where: \.hasAttachments)
        default: false
        }
    }
}

extension SharedFile {
    /// What is left to read in it.
    func rest() throws -> Data {
        var data = Data()
        var piece = [UInt8](repeating: 0, count: 64 << 10)
        while case let count = try withDescriptor({ file in try systemCall("read") { read(file, &piece, piece.count) } }
        ), count > 0 {
            data += piece[..<count]
        }
        return data
    }
}
