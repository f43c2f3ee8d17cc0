#if !canImport(SwiftSyntax)
#error(
    "Bulkhead can't find the toolchain's SwiftSyntax. Set BULKHEAD_SWIFT_SYNTAX_PATH to its usr/lib/swift/host folder.")
#endif

package struct Location: Hashable, Sendable, CustomStringConvertible {
    package var path: String
    package var line: Int
    package var column: Int

    package var description: String { "\(path):\(line)" }
}

/// Something wrong with what the user wrote. It prints as a compiler's diagnostic does.
package struct Problem: Error, Hashable, Sendable, CustomStringConvertible {
    package enum Severity: String, Sendable {
        case error
        case warning
    }

    package var severity: Severity = .error
    package var message: String
    package var location: Location

    package var description: String { "\(location):\(location.column): \(severity): \(message)" }
}

/// Collects problems, so that one run reports all of them.
final class Problems {
    private(set) var all: [Problem] = []

    func add(_ problem: Problem) { if !all.contains(problem) { all.append(problem) } }

    func error(_ message: String, at location: Location) { add(Problem(message: message, location: location)) }

    func warning(_ message: String, at location: Location) {
        add(Problem(severity: .warning, message: message, location: location))
    }

    /// Records what `body` throws, and then returns nil.
    func catching<Value>(_ body: () throws(Problem) -> Value) -> Value? {
        do { return try body() } catch { add(error) }
        return nil
    }
}
