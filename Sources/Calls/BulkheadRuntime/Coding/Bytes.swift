package import FoundationEssentials
internal import Glibc

/// Bytes at a fixed address, which nothing changes once they have been filled.
///
/// Only the code that makes or receives them writes to them, before it hands them on. Unlike an array's, their address
/// may be kept, which decoding containers need since they can outlive any closure. Copies share all, as references do.
package struct Bytes: @unchecked Sendable {
    /// Large data that is sent from where it is. It belongs before the byte of `storage` at `offset`.
    package struct Insertion {
        package var offset: Int
        package let data: Data
    }

    /// It is shared, so it must never get attachments. A frame with no body may count none.
    package static let empty: Bytes = Bytes(uninitialized: 0)

    /// Up to this many are in the same allocation as their header.
    private static let mostInline: Int = 4 << 10

    private struct Header {
        var storage: UnsafeMutableRawBufferPointer
        var count: Int
        var insertions: [Insertion]?
        var attachments: Attachments?
    }

    private final class Owner: ManagedBuffer<Header, UInt8> {
        deinit {
            withUnsafeMutablePointerToHeader {
                if $0.pointee.storage.count > Bytes.mostInline { free($0.pointee.storage.baseAddress) }
            }
        }
    }

    private let owner: ManagedBuffer<Header, UInt8>

    var storage: UnsafeMutableRawBufferPointer { owner.withUnsafeMutablePointerToHeader { $0.pointee.storage } }
    package var count: Int { owner.withUnsafeMutablePointerToHeader { $0.pointee.count } }
    /// Only a body that this side has encoded has any.
    package var insertions: [Insertion]? { owner.withUnsafeMutablePointerToHeader { $0.pointee.insertions } }

    /// What a body's values refer to by index. Most have nothing.
    package var attachments: Attachments? {
        get { owner.withUnsafeMutablePointerToHeader { $0.pointee.attachments } }
        nonmutating set { owner.withUnsafeMutablePointerToHeader { $0.pointee.attachments = newValue } }
    }

    init(uninitialized count: Int, insertions: [Insertion]? = nil) {
        guard let bytes = try? Self.receiving(count) else { abort() }
        self = bytes
        guard let insertions else { return }
        owner.header.insertions = insertions
        owner.header.count = insertions.reduce(count) { $0 + $1.data.count }
    }

    /// For a size that a peer has chosen.
    @inline(__always)
    static func receiving(_ count: Int) throws(WireError) -> Bytes {
        guard count > mostInline else { return Bytes(count: count, owning: nil) }
        guard let memory = malloc(count) else {
            throw WireError(kind: .noMemory, description: "There is no memory for a message of \(count) bytes.")
        }
        return Bytes(count: count, owning: memory)
    }

    private init(count: Int, owning memory: UnsafeMutableRawPointer?) {
        owner = Owner.create(minimumCapacity: memory == nil ? count : 0) { owner in
            let start = memory ?? owner.withUnsafeMutablePointerToElements { UnsafeMutableRawPointer($0) }
            return Header(storage: UnsafeMutableRawBufferPointer(start: start, count: count), count: count)
        }
    }

    package init(copying bytes: UnsafeRawBufferPointer) {
        self.init(uninitialized: bytes.count)
        storage.copyMemory(from: bytes)
    }

    package var descriptorCount: Int { attachments?.descriptorCount ?? 0 }
    package var streamCount: Int { attachments?.streams.count ?? 0 }
    var objectCount: Int { attachments?.objects.count ?? 0 }

    /// All but the insertions.
    package func withOwnBytes<Result, Failure>(
        _ body: (UnsafeRawBufferPointer) throws(Failure) -> Result
    ) throws(Failure) -> Result {
        defer { extendLifetime(self) }
        return try body(UnsafeRawBufferPointer(storage))
    }

    package func append(to buffer: inout ByteBuffer) {
        if insertions == nil { return buffer.append(UnsafeRawBufferPointer(storage)) }
        joined.withOwnBytes { buffer.append($0) }
    }

    /// The same bytes in one piece, as a receiver has them.
    package var joined: Bytes {
        guard let insertions else { return self }
        let whole = Bytes(uninitialized: count)
        var (from, to) = (0, 0)
        func copy(_ part: UnsafeRawBufferPointer) {
            UnsafeMutableRawBufferPointer(rebasing: whole.storage[to...]).copyMemory(from: part)
            to += part.count
        }
        for insertion in insertions {
            copy(UnsafeRawBufferPointer(rebasing: storage[exchange(&from, with: insertion.offset)..<insertion.offset]))
            insertion.data.withUnsafeBytes(copy)
        }
        copy(UnsafeRawBufferPointer(rebasing: storage[from...]))
        whole.attachments = attachments
        return whole
    }
}
