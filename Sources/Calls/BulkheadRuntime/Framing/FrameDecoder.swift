/// Turns a stream of bytes into frames. Memory for a body is allocated only once its frame's lengths and envelope have
/// passed their checks.
package struct FrameDecoder: Sendable {
    private struct PartialFrame {
        let frame: Frame
        var filled: Int
    }

    private let largestBody: Int
    /// The start of a frame whose envelope has not all arrived.
    private var head: [UInt8] = []
    private var partial: PartialFrame?
    private var methods: MethodCache = MethodCache()

    package init(largestBody: Int) { self.largestBody = largestBody }

    /// Whether the bytes so far end between frames.
    package var isEmpty: Bool { head.isEmpty && partial == nil }

    /// Whether a frame that has only partly arrived may count descriptors.
    package var mayAwaitDescriptors: Bool { !head.isEmpty || partial?.frame.descriptorCount ?? 0 > 0 }

    /// Takes the next frame off the front of `input`. Returns nil when it has used all of `input` without ending one.
    package mutating func next(from input: inout UnsafeRawBufferPointer) throws(WireError) -> Frame? {
        if partial == nil {
            guard let frame = try nextHead(from: &input) else { return nil }
            if frame.body.count <= input.count {
                frame.body.storage.copyMemory(from: input.take(upTo: frame.body.count))
                return frame
            }
            partial = PartialFrame(frame: frame, filled: 0)
        }
        return fillBody { space in
            let bytes = input.take(upTo: space.count)
            space.copyMemory(from: bytes)
            return bytes.count
        }
    }

    /// How much of the current frame's body is still to come.
    package var missingBodyBytes: Int { partial.map { $0.frame.body.count - $0.filled } ?? 0 }

    /// Has `read` write straight into the missing part of the current body and say how much it wrote.
    package mutating func fillBody<Failure>(
        _ read: (UnsafeMutableRawBufferPointer) throws(Failure) -> Int
    ) throws(Failure) -> Frame? {
        guard var current = partial else { return nil }
        current.filled += try read(
            UnsafeMutableRawBufferPointer(rebasing: current.frame.body.storage[current.filled...]))
        let isComplete = current.filled == current.frame.body.count
        partial = isComplete ? nil : current
        return isComplete ? current.frame : nil
    }

    /// Checks that the stream did not end inside a frame.
    package func finish() throws(WireError) {
        if partial != nil { throw .malformed("the last frame was cut off, \(missingBodyBytes) bytes short") }
        if !head.isEmpty { throw .malformed("the last frame was cut off in its envelope") }
    }

    @inline(__always)
    private mutating func nextHead(from input: inout UnsafeRawBufferPointer) throws(WireError) -> Frame? {
        if head.isEmpty {
            let length = try headLength(input)
            if length <= input.count { return try frame(forHead: input.take(upTo: length)) }
        }
        while true {
            let length = try head.withUnsafeBytes { bytes in Result { () throws(WireError) in try headLength(bytes) } }
                .get()
            if head.count == length { break }
            if input.isEmpty { return nil }
            head += input.take(upTo: length - head.count)
        }
        let whole = exchange(&head, with: [])
        return try whole.withUnsafeBytes { bytes in Result { () throws(WireError) in try frame(forHead: bytes) } }.get()
    }

    /// The length of the lengths and the envelope, as far as `bytes` tell.
    private func headLength(_ bytes: UnsafeRawBufferPointer) throws(WireError) -> Int {
        guard bytes.count >= Frame.headerBytes else { return Frame.headerBytes }
        let (envelope, body) = (bytes.length(at: 0), bytes.length(at: 4))
        guard envelope <= Frame.largestEnvelope else {
            throw .malformed("an envelope of \(envelope) bytes is over the limit of \(Frame.largestEnvelope)")
        }
        guard body <= largestBody else { throw .tooLarge(body, limit: largestBody) }
        return Frame.headerBytes + envelope
    }

    @inline(__always)
    private mutating func frame(forHead head: UnsafeRawBufferPointer) throws(WireError) -> Frame {
        let envelope = UnsafeRawBufferPointer(rebasing: head[Frame.headerBytes...])
        return try Frame(envelope: envelope, bodyBytes: head.length(at: 4), methods: &methods)
    }
}

extension UnsafeRawBufferPointer {
    fileprivate mutating func take(upTo count: Int) -> UnsafeRawBufferPointer {
        let taken = Swift.min(count, self.count)
        defer { self = UnsafeRawBufferPointer(start: baseAddress?.advanced(by: taken), count: self.count - taken) }
        return UnsafeRawBufferPointer(start: baseAddress, count: taken)
    }

    fileprivate func length(at offset: Int) -> Int {
        Int(UInt32(littleEndian: loadUnaligned(fromByteOffset: offset, as: UInt32.self)))
    }
}
