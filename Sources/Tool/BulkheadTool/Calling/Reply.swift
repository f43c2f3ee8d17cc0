internal import BulkheadRuntime
internal import BulkheadSystem
internal import FoundationEssentials

/// A helper's result or error, with each of its files, buffers and streams read to its end.
struct Reply: Sendable {
    /// One of its values, as JSON would have it.
    enum Part: Sendable {
        /// This includes the bytes of a file or a buffer, and the index of a file that is passed on.
        case single(DynamicValue)
        case list(UnreadValue)
        case record(UnreadValue)
        /// Those of a stream.
        case items([Reply])
    }

    let value: UnreadValue
    /// By their `attachmentNumber`s.
    private var attachments: [Int: Part] = [:]

    /// With `files`, a file goes there unread.
    init(_ value: UnreadValue, passing files: SentFiles? = nil) async throws {
        self.value = value
        let attached = try value.attachments().map { (number: $0.attachmentNumber!, value: try $0.decoded()) }
        guard !attached.isEmpty else { return }
        // All at once, since a helper may feed several streams or pipes in turn.
        attachments = try await withThrowingTaskGroup { group in
            for (number, value) in attached { group.addTask { (number, try await Self.contents(of: value, files)) } }
            return try await group.reduce(into: [:]) { $0[$1.0] = $1.1 }
        }
    }

    private static func contents(of value: DynamicValue, _ files: SentFiles?) async throws -> Part {
        if case .attached(let attachment) = value {
            if let buffer = attachment.value as? SharedBuffer { return .single(.data(Data(buffer))) }
            if let file = attachment.value as? SharedFile {
                if let files { return .single(.integer(Int128(files.add(file)))) }
                return try await .single(.data(BlockingPool.perform(.files) { try file.rest() }))
            }
        }
        var items: [Reply] = []
        if let stream = value.stream {
            for try await item in stream { items.append(try await Reply(item, passing: files)) }
        }
        return .items(items)
    }

    /// `value` must be this reply's, or inside that.
    func part(for value: UnreadValue) throws -> Part {
        if value.isRecord { return .record(value) }
        if value.isList { return .list(value) }
        return try value.attachmentNumber.flatMap { attachments[$0] } ?? .single(value.decoded())
    }

    func json(as type: ValueType, isCompact: Bool) throws -> String {
        var writer = JSONWriter(isCompact: isCompact)
        try writer.write(part(for: value), as: type.form, of: self)
        return writer.text
    }
}

extension UnreadValue {
    func sortedFields() throws -> [(name: String, value: UnreadValue)] {
        var fields = try fields()
        fields.sort { $0.name.utf8.lexicographicallyPrecedes($1.name.utf8) }
        return fields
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
