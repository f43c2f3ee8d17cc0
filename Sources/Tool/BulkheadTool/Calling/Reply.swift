internal import BulkheadRuntime
internal import BulkheadSystem
internal import FoundationEssentials

/// A helper's result or error, with each of its files, buffers and streams read to its end.
struct Reply: Sendable {
    enum Contents: Sendable {
        /// The bytes of a file or a buffer, or the index of a file that is passed on.
        case value(DynamicValue)
        case items([Reply])
    }

    let value: UnreadValue
    /// By their `attachmentNumber`s.
    private(set) var attachments: [Int: Contents] = [:]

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

    private static func contents(of value: DynamicValue, _ files: SentFiles?) async throws -> Contents {
        if case .attached(let attachment) = value {
            if let buffer = attachment.value as? SharedBuffer { return .value(.data(Data(buffer))) }
            if let file = attachment.value as? SharedFile {
                if let files { return .value(.integer(Int128(files.add(file)))) }
                return try await .value(.data(BlockingPool.perform(.files) { try file.rest() }))
            }
        }
        var items: [Reply] = []
        if let stream = value.stream {
            for try await item in stream { items.append(try await Reply(item, passing: files)) }
        }
        return .items(items)
    }

    func json(isCompact: Bool) throws -> String {
        var writer = JSONWriter(isCompact: isCompact)
        try writer.write(self)
        return writer.text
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
