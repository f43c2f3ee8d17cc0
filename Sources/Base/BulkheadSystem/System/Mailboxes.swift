internal import CBulkheadLinux

/// Shared memory through which frames pass, with no system call, while their reader is polling for them.
///
/// Unchecked because the C behind it is safe against any other user of the memory, even one in another process.
package final class Mailboxes: @unchecked Sendable {
    package enum News {
        case nothing
        /// It has nothing, and can get nothing until it is opened.
        case closed
        case full
        case seeSocket
    }

    package static let capacity: Int = Int(bulkhead_mailbox_capacity)

    /// Mapped until deinit. The two boxes lie inside it.
    private let memory: UnsafeMutableRawPointer
    private let incoming: OpaquePointer
    private let outgoing: OpaquePointer

    /// Nil if there is no room for one, which only costs speed.
    package static func makeFile() -> OpenFile? {
        let number = bulkhead_mailboxes_create()
        return number < 0 ? nil : OpenFile(owning: number)
    }

    /// Nil unless it is such a file. Its maker sends through the first box.
    package init?(mapping file: OpenFile, isMaker: Bool) {
        guard let memory = bulkhead_mailboxes_map(file.number) else { return nil }
        let (first, second) = (OpaquePointer(memory), OpaquePointer(memory + Int(bulkhead_mailbox_bytes)))
        (self.memory, outgoing, incoming) = isMaker ? (memory, first, second) : (memory, second, first)
    }

    deinit { bulkhead_mailboxes_unmap(memory) }

    // MARK: Sending, one thread at a time

    /// Returns false unless the peer is polling, and has read all of the `socketBytes` that have been sent it.
    package func put(_ frames: UnsafeRawBufferPointer, after socketBytes: Int) -> Bool {
        guard let start = frames.baseAddress else { return false }
        return bulkhead_mailbox_put(outgoing, start, frames.count, UInt64(socketBytes))
    }

    package func noteSent(socketBytes: Int) { bulkhead_mailbox_note_sent(outgoing, UInt64(socketBytes)) }

    // MARK: Reading, one thread at a time

    package func open() { bulkhead_mailbox_open(incoming) }

    /// Returns false if something must be taken first.
    package func close() -> Bool { bulkhead_mailbox_close(incoming) }

    /// Returns how many bytes it has copied.
    package func take(into space: UnsafeMutableRawBufferPointer, stayingOpen: Bool) -> Int {
        precondition(space.count >= Self.capacity)
        return bulkhead_mailbox_take(incoming, space.baseAddress!, stayingOpen)
    }

    package func noteRead(socketBytes: Int) { bulkhead_mailbox_note_read(incoming, UInt64(socketBytes)) }

    /// Any thread may ask.
    package func look() -> News {
        switch bulkhead_mailbox_look(incoming) {
        case bulkhead_mailbox_closed: .closed
        case bulkhead_mailbox_full: .full
        case bulkhead_mailbox_see_socket: .seeSocket
        default: .nothing
        }
    }
}
