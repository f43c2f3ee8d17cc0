package import BulkheadLinux
package import BulkheadWire

/// Carries frames, in order, to one peer and from it.
package protocol FrameTransport: Sendable {
    /// The transport keeps `receiver` until it is closed.
    func start(delivering receiver: any FrameReceiver) throws

    /// Fixes the frame's place in the order. It neither waits nor calls the receiver, so a lock may be held.
    func enqueue(_ frame: Frame)

    /// Starts sending what has been queued.
    func flush()

    /// Like `flush`, but gives further frames a moment to share the write. Returns false if so much is unsent that
    /// the caller should wait for `whenDrained`.
    func flushSoon() -> Bool

    /// Calls `body`, which must never wait, once little is unsent or the transport is closed.
    func whenDrained(_ body: @escaping @Sendable () -> Void)

    /// Who is at the other end. It is known, if it can be, before the first frame is delivered.
    var peer: Credentials? { get }

    /// For a caller that has just sent a call: may deliver frames on this thread for a moment, until `isAnswered`,
    /// which spares waking the event loop and then the caller.
    func poll(until isAnswered: () -> Bool)

    /// How many frames have wholly left, so that the peer may have read them.
    var framesSent: Int { get }

    /// Sends what it can without waiting and drops the rest. After this, `framesSent` no longer changes.
    func close()
}

/// Is called by one thread at a time, usually the event loop's, and must never wait.
package protocol FrameReceiver: AnyObject, Sendable {
    func received(_ frame: Frame)

    /// Nothing more will arrive.
    func transportEnded(_ ending: TransportEnding)
}

package enum TransportEnding: Sendable {
    /// The peer closed its end, perhaps in the middle of a frame.
    case hungUp(cutOff: WireError?)
    case failed(BulkheadError)
}
