internal import Glibc

/// Remembers what has been worked out from files, for as long as each stays the same file with the same contents.
package final class FileMemo<Value: Sendable>: Sendable {
    /// A second change within one tick of a file system's clock may leave the time as it was, and ticks can be long.
    private static var settlingTime: Duration { .seconds(2) }
    private static var capacity: Int { 4096 }

    private let values: Lock<[FileStatus: Value]> = Lock([:])

    package init() {}

    /// For the regular file at a path. A failure is not remembered.
    package func value(at path: String, read: (consuming Descriptor) throws(SystemError) -> Value) throws(SystemError)
        -> Value
    {
        let named = try FileStatus(path: path)
        // Opening a device can have effects.
        guard named.isRegular else { throw SystemError(call: "open \(path)", number: EINVAL) }
        if let known = values.withLock({ $0[named] }) { return known }
        // By now the path may lead to another file.
        var file: Descriptor? = try Descriptor(reading: path)
        return try value(for: file!.status()) { () throws(SystemError) in try read(file.take()!) }
    }

    /// `status` must be that of the open file that `read` is about to look at. A failure is not remembered.
    package func value<Failure>(for status: FileStatus, read: () throws(Failure) -> Value) throws(Failure) -> Value {
        if let known = values.withLock({ $0[status] }) { return known }
        let isSettled = status.age > Self.settlingTime
        let value = try read()
        guard isSettled else { return value }
        values.withLock { values in
            if values.count >= Self.capacity { values = [:] }
            values[status] = value
        }
        return value
    }
}
