import BulkheadRuntime
import BulkheadSystem
import Foundation
import Testing

private func varint(_ value: Int) -> [UInt8] {
    value < 0x80 ? [UInt8(value)] : [UInt8(value & 0x7F) | 0x80] + varint(value >> 7)
}

private func field(_ number: Int, _ contents: [UInt8]) -> [UInt8] {
    varint(number << 3 | 2) + varint(contents.count) + contents
}

private func list(_ values: [UInt8]) -> [UInt8] { field(2, field(9, values)) }
private func record(keys: [UInt8], _ values: [UInt8]) -> [UInt8] { field(2, field(10, field(1, keys) + values)) }
private func name(_ text: String) -> [UInt8] { field(1, Array(text.utf8)) }

private func name(number: Int) -> [UInt8] {
    field(1, [0, 7, 14].map { (shift: Int) in UInt8(number >> shift & 0x7F) })
}

/// Lists within lists, built from the outside in so that a deep one is quick to make.
private func nest(_ levels: Int) -> [UInt8] {
    var heads: [[UInt8]] = []
    var size = 0
    for _ in 0..<levels {
        let inner = [0x4A] + varint(size)
        heads.append([0x12] + varint(inner.count + size) + inner)
        size += heads.last!.count
    }
    return Array(heads.reversed().joined())
}

func forged(_ bytes: [UInt8]) -> Bytes { bytes.withUnsafeBytes(Bytes.init(copying:)) }

/// A body where `[Sparse]` is expected, for a receiver whose message limit is a mebibyte.
enum ForgedRows: CaseIterable {
    case honest
    case lyingLength
    case deep
    case deepInAnIgnoredField
    case smallButHuge
    case hugeTableOfNames
    case badText
    case badName
    case duplicateKey
    case duplicateName

    /// Some take a while to make.
    private static let bodies = Dictionary(uniqueKeysWithValues: allCases.map { ($0, $0.makeBody()) })

    var body: Bytes { Self.bodies[self]! }

    private func makeBody() -> Bytes {
        let text = field(2, field(7, [0x61]))
        return switch self {
        case .honest: forged(name("text") + name("later") + list(record(keys: [0, 1], text + nest(100))))
        case .lyingLength: forged(list([0x12, 0xFF, 0xFF, 0x7F]))
        case .deep: forged(nest(50_000))
        case .deepInAnIgnoredField: forged(name("later") + list(record(keys: [0], nest(50_000))))
        case .smallButHuge: Self.empty(rows: 200_000)
        case .hugeTableOfNames: forged((0..<200_000).flatMap(name(number:)) + list([]))
        case .badText: forged(name("text") + list(record(keys: [0], field(2, field(7, [0xED, 0xA0, 0x80])))))
        case .badName: forged(field(1, [0xC0, 0xAF]) + list([]))
        case .duplicateKey: forged(name("text") + list(record(keys: [0, 0], text + text)))
        case .duplicateName: forged(name("text") + name("text") + list(record(keys: [0, 1], text + text)))
        }
    }

    /// Part of what its receiver says.
    var complaint: String {
        switch self {
        case .honest: "ok"
        case .lyingLength: "runs past the end"
        case .deep, .deepInAnIgnoredField: "nested more than 128 levels"
        case .smallButHuge, .hugeTableOfNames: "bytes of memory"
        case .badText, .badName: "not UTF-8"
        case .duplicateKey: "same key twice"
        case .duplicateName: "listed twice"
        }
    }

    /// With `holding`, it has a second value, which is true.
    static func empty(rows: Int, holding: Bool = false) -> Bytes {
        forged(
            list(Array(repeatElement([0x12, 2, 0x52, 0] as [UInt8], count: rows).joined()))
                + (holding ? [0x12, 2, 0x10, 1] : []))
    }
}

/// Bytes that end any connection.
enum ForgedFrame: CaseIterable {
    case hugeBody
    case hugeEnvelope
    case unreadableEnvelope
    case controlFrameWithABody
    case badMethodName
    case answerToNothing
    case secondHello
    case descriptorFlood
    case objectFlood
    case forgedRelease
    case forgedReturn
    case forgedOneWayCall
    case forgedOneWayReport

    /// A helper in C takes no objects, and passes over these.
    var isAboutObjects: Bool {
        [.objectFlood, .forgedRelease, .forgedReturn, .forgedOneWayCall, .forgedOneWayReport].contains(self)
    }

    func send(on peer: RawPeer) async throws {
        func head(_ envelope: UInt32, _ body: UInt32) -> [UInt8] { [envelope, body].withUnsafeBytes(Array.init) }
        switch self {
        case .hugeBody: try await peer.write(head(0, .max))
        case .hugeEnvelope: try await peer.write(head(.max, 0))
        case .unreadableEnvelope: try await peer.write(head(2, 0) + [0xFF, 0xFF])
        case .controlFrameWithABody: try await peer.write(head(2, 1000) + [8, 6])
        case .badMethodName: try await peer.write(head(9, 0) + [8, 3, 0x10, 1, 0x18, 9, 0x22, 1, 0xFF])
        case .answerToNothing: try await peer.write(.reply(1, 999))
        case .secondHello: try await peer.write(.hello(.init()))
        case .descriptorFlood:
            let files = Array(repeating: OpenFile(try Descriptor(reading: "/dev/null")), count: 253)
            try await peer.write(RawPeer.bytes(of: Frame(.cancel(1, 1))), attaching: files)
        case .objectFlood:
            var frame = Frame(.call(1, 1, CallHeader(method: "processID()")))
            frame.objects = ObjectRange(first: 1, count: Int(UInt32.max))
            try await peer.write(RawPeer.bytes(of: frame))
        case .forgedRelease: try await peer.write(.release(1, [7]))
        case .forgedReturn: try await peer.write(.returning(1, [7]))
        case .forgedOneWayCall: try await peer.write(.oneWay(OneWayCall(session: 1, closure: 7, parent: 0)))
        case .forgedOneWayReport: try await peer.write(.oneWayCallsRan(1, 7, cost: 512))
        }
    }

    var complaint: String {
        switch self {
        case .hugeBody, .hugeEnvelope: "over the limit"
        case .unreadableEnvelope: "not a valid protocol buffer"
        case .controlFrameWithABody: "control frame has a body"
        case .badMethodName: "not UTF-8"
        case .answerToNothing: "not in flight"
        case .secondHello: "hello"
        case .descriptorFlood: "descriptors"
        case .objectFlood: "objects, which it can't have"
        case .forgedRelease, .forgedReturn, .forgedOneWayCall: "7, which it doesn't hold"
        case .forgedOneWayReport: "more calls of closure 7 than were made"
        }
    }
}

/// A body with a SharedBuffer of 4,096 zeros, which its sender can shrink unless it is sealed.
func forgedBuffer(isSealed: Bool) throws -> (body: Bytes, shrink: () -> Bool) {
    let file = OpenFile(try Descriptor(memoryFileNamed: "test"))
    try #require(write(file.number, [UInt8](repeating: 0, count: 4096), 4096) == 4096)
    if isSealed { try file.seal() }
    return (try body(Forged(file: file, role: .buffer)), { ftruncate(file.number, 0) == 0 })
}

/// A body with a sealed SharedBuffer of a mebibyte, of which only the ends have been written.
func sparseBuffer() throws -> Bytes {
    let file = OpenFile(try Descriptor(memoryFileNamed: "test"))
    for offset in [0, 1 << 20 - 1] { try #require(pwrite(file.number, "x", 1, offset) == 1) }
    try file.seal()
    return try body(Forged(file: file, role: .buffer))
}

/// A hello from a peer that speaks these versions.
func forgedHello(version: UInt8, oldest: UInt8) -> [UInt8] {
    let hello = RawPeer.bytes(of: Frame(.hello(.init())))
    let envelope = hello.dropFirst(8) + [0x88, 1, version, 0x88, 2, oldest]
    return [UInt8(envelope.count), 0, 0, 0, 0, 0, 0, 0] + envelope
}
