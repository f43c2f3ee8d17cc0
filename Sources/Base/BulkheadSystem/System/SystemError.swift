internal import Glibc

/// A failed system call.
package struct SystemError: Error, Equatable, CustomStringConvertible {
    package var call: String
    /// The `errno` value.
    package var number: Int32

    package init(call: String, number: Int32) {
        self.call = call
        self.number = number
    }

    package var reason: String { String(cString: strerror(number)) }
    package var description: String { "\(call): \(reason)" }

    /// Whether the process or the system has run out of something, so that the answer says nothing about a file.
    package var isExhaustion: Bool { [EMFILE, ENFILE, ENOMEM].contains(number) }

    /// Whether a path leads nowhere, or nowhere that this process may go.
    package var isAboutPath: Bool { [ENOENT, ENOTDIR, EACCES, ELOOP, ENAMETOOLONG].contains(number) }
}

/// Makes a call that returns -1 on failure, again for as long as signals interrupt it.
@discardableResult
package func systemCall<Value: FixedWidthInteger & SignedInteger>(
    _ name: @autoclosure () -> String, _ body: () -> Value
) throws(SystemError) -> Value {
    while true {
        let result = body()
        if result != -1 { return result }
        let number = errno
        if number != EINTR { throw SystemError(call: name(), number: number) }
    }
}

/// The same for a call that must not wait. Returns nil where it would have.
package func nonblockingCall(_ name: StaticString, _ body: () -> Int) throws(SystemError) -> Int? {
    while true {
        let result = body()
        if result != -1 { return result }
        let number = errno
        if number == EAGAIN { return nil }
        if number != EINTR { throw SystemError(call: name.description, number: number) }
    }
}

/// `write(2)`, again until all of the bytes have been written.
package func writeAll(_ bytes: [UInt8], to descriptor: Int32, call: String = "write") throws(SystemError) {
    var rest = bytes[...]
    while !rest.isEmpty {
        let count = try systemCall(call) { rest.withUnsafeBytes { write(descriptor, $0.baseAddress, $0.count) } }
        rest = rest.dropFirst(count)
    }
}
