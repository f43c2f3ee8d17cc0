/// What one side of a connection is willing to receive.
package struct Limits: Codable, Hashable, Sendable {
    package var messageBytes: Int = 64 << 20
    package var nesting: Int = 128
    /// Calls in flight in one session.
    package var windowCalls: Int = 1024
    /// The bytes of the calls in flight in one session.
    package var windowBytes: Int = 128 << 20
    /// Sessions that the other side may have open.
    package var sessions: Int = 256
    /// Descriptors in one message.
    package var descriptors: Int = 64
    /// The descriptors of the calls in flight in one session.
    package var windowDescriptors: Int = 256
    /// The shared buffers of one message, together.
    package var bufferBytes: Int = 4 << 30
    /// How far a stream's producer may run ahead of its reader.
    package var streamItems: Int = 1024
    package var streamBytes: Int = 4 << 20

    /// How many nested calls may be in flight beyond a full window.
    package static let nestedReserve: Int = 64
    /// How many sessions' windows of bytes and descriptors the calls of a whole connection may fill.
    package static let windowsOfCalls: Int = 4
    /// How many windows of bytes and descriptors may wait for a peer that is slow to read them.
    package static let windowsOfAnswers: Int = 8
    /// Streams in one message.
    package static let mostStreams: Int = 64
    /// The streams that the other side may have open in each direction, over a whole connection.
    package static let mostOpenStreams: Int = 1024
    /// The objects and closures of one side that the other may hold, over a whole connection.
    package static let mostObjects: Int = 1 << 18
    /// The most that one write to a socket can carry.
    package static let mostDescriptors: Int = 253
    /// Protocol Buffers libraries stop at 2 GiB.
    package static let largestMessageBytes: Int = 1 << 30
    /// Codable recurses, and this many levels fit the smallest stack that a helper's threads have.
    package static let deepestNesting: Int = 512

    package init() {}

    /// The stricter of each pair of limits.
    package func intersection(_ other: Limits) -> Limits {
        Limits(numbers: zip(numbers, other.numbers).map { min($0, $1) })
    }

    /// Key paths would do, but making them is slow enough to show in a helper's start.
    private var numbers: [Int] {
        [
            messageBytes, nesting, windowCalls, windowBytes, sessions, descriptors, windowDescriptors, bufferBytes,
            streamItems, streamBytes,
        ]
    }

    private init(numbers: [Int]) {
        messageBytes = numbers[0]
        nesting = numbers[1]
        windowCalls = numbers[2]
        windowBytes = numbers[3]
        sessions = numbers[4]
        descriptors = numbers[5]
        windowDescriptors = numbers[6]
        bufferBytes = numbers[7]
        streamItems = numbers[8]
        streamBytes = numbers[9]
    }
}

/// The form in which a launcher tells a helper its limits: the numbers, separated by commas. Those that are left off
/// the end keep their defaults.
extension Limits: LosslessStringConvertible {
    package init?(_ description: String) {
        let given = description.split(separator: ",")
        var numbers = Limits().numbers
        guard !given.isEmpty else { return nil }
        for (index, text) in zip(numbers.indices, given) {
            guard let number = Int(text), number > 0 else { return nil }
            numbers[index] = number
        }
        self.init(numbers: numbers)
    }

    package var description: String { numbers.map { String($0) }.joined(separator: ",") }
}
