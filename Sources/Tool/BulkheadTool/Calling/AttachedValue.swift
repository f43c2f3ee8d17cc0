internal import Bulkhead
internal import BulkheadRuntime
internal import BulkheadSystem
internal import FoundationEssentials
internal import Glibc

/// Turns JSON into files and buffers.
enum AttachedValue {
    private enum Use { case reading, writing, copying }

    static func converting(_ json: JSON, to type: String, from source: ArgumentConverter.FileSource, at place: Place)
        throws -> DynamicValue
    {
        var (key, text): (String?, String?)
        if case .text(let given) = try json.token { text = given }
        if let entries = try json.entries(limit: 2), entries.count == 1,
            case .text(let given) = try entries[0].value.token
        {
            (key, text) = (entries[0].key, given)
        }
        switch (type, key, text, source) {
        case ("SharedFile", _, _, .sent(let files)):
            guard case .number(let numeral) = try json.token, let index = numeral.integer(Int.self),
                files.indices.contains(index)
            else { throw place.mustBe("the index of a descriptor that was sent") }
            return .attached(DynamicValue.Attachment(files[index]))
        case ("SharedFile", nil, let path?, _), ("SharedFile", "read", let path?, _):
            return try file(path, .reading, from: source, at: place)
        case ("SharedFile", "write", let path?, _): return try file(path, .writing, from: source, at: place)
        case ("SharedFile", _, _, _): throw place.mustBe(#"a path to read, or {"write": PATH}"#)
        case (_, "read", let path?, .checkedPaths), (_, "read", let path?, .openedPaths):
            return try file(path, .copying, from: source, at: place)
        default:
            guard key == nil, let data = text.flatMap(Data.init(spacedBase64:)) else {
                throw place.mustBe(#"base64, or {"read": PATH}"#)
            }
            if case .checkedPaths = source { return .null }
            return .attached(DynamicValue.Attachment(try SharedBuffer(copying: data)))
        }
    }

    private static func file(_ path: String, _ use: Use, from source: ArgumentConverter.FileSource, at place: Place)
        throws -> DynamicValue
    {
        if case .openedPaths = source {
            let value: any Encodable & Sendable =
                switch use {
                case .reading: try SharedFile(reading: path)
                case .writing: try SharedFile(writing: path)
                case .copying: try SharedBuffer(copying: SharedFile(reading: path).rest())
                }
            return .attached(DynamicValue.Attachment(value))
        }
        let status = try? FileStatus(path: path)
        let isNew = use == .writing && status == nil
        guard status?.isDirectory != true else {
            throw UsageError("'\(place)' names a folder, \(path.debugDescription)")
        }
        guard access(isNew ? Files.parent(of: path) : path, use == .writing ? W_OK : R_OK) == 0 else {
            let reason = SystemError(call: "access", number: errno).reason
            throw UsageError("'\(place)' names \(path.debugDescription), which can't be opened: \(reason)")
        }
        return .null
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
