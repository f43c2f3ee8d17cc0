internal import FoundationEssentials

/// A fact that an executable carries about itself: JSON inside an ELF note.
package protocol Record: Codable, Sendable {
    static var kind: RecordKind { get }
}

package enum RecordKind: UInt32, Sendable {
    case point = 1
    case binding = 2
    case interface = 3
    case messageType = 4
}

/// How records are stored. A note's type holds the format's version in its upper half and the kind in its lower.
package enum RecordFormat {
    package static let section: String = ".note.bulkhead"
    package static let noteOwner: String = "Bulkhead"
    package static let version: UInt32 = 1
}

package struct UnreadableRecord: Error, CustomStringConvertible {
    package var description: String

    package init(description: String) { self.description = description }

    init(format: Int) {
        description = "its manifest has format \(format), and this Bulkhead reads format \(RecordFormat.version)"
    }
}

extension Record {
    /// The record that a note holds, or nil if it holds another kind.
    package init?(noteType: UInt32, contents: [UInt8]) throws(UnreadableRecord) {
        guard noteType & 0xFFFF == Self.kind.rawValue else { return nil }
        guard noteType >> 16 == RecordFormat.version else { throw UnreadableRecord(format: Int(noteType >> 16)) }
        do {
            self = try JSONDecoder().decode(Self.self, from: Data(contents))
        } catch {
            throw UnreadableRecord(description: "its manifest is damaged: \(error)")
        }
    }

    package var json: String { canonicalJSON(self) }

    /// The whole note, header included, as little-endian words.
    package var noteWords: [UInt32] {
        let owner = Array(RecordFormat.noteOwner.utf8) + [0]
        let contents = Array(json.utf8)
        let header = [UInt32(owner.count), UInt32(contents.count), RecordFormat.version << 16 | Self.kind.rawValue]
        return header + words(of: owner) + words(of: contents)
    }

    private func words(of bytes: [UInt8]) -> [UInt32] {
        stride(from: 0, to: bytes.count, by: 4).map { start in
            bytes[start..<min(start + 4, bytes.count)].reversed().reduce(0) { $0 << 8 | UInt32($1) }
        }
    }
}

package func canonicalJSON(_ value: some Encodable) -> String {
    let encoder = JSONEncoder()
    encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
    guard let data = try? encoder.encode(value) else { preconditionFailure("records hold only text and integers") }
    return String(decoding: data, as: UTF8.self)
}
