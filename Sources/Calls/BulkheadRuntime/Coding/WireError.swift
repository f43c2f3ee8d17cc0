internal import FoundationEssentials

/// Bytes or a value that the wire format can't carry.
package struct WireError: LocalizedError, Equatable, CustomStringConvertible {
    package enum Kind: Sendable {
        case malformed
        case tooLarge
        case tooDeep
        case noMemory
    }

    package var kind: Kind
    package var description: String

    package var errorDescription: String? { description }

    static func malformed(_ description: String) -> WireError { WireError(kind: .malformed, description: description) }

    package static func tooLarge(_ count: Int, limit: Int) -> WireError {
        WireError(kind: .tooLarge, description: "a message of \(count) bytes is over the limit of \(limit)")
    }

    static func tooLarge(atLeast count: Int, limit: Int) -> WireError {
        WireError(kind: .tooLarge, description: "a message of at least \(count) bytes is over the limit of \(limit)")
    }

    package static func tooManyDescriptors(limit: Int) -> WireError {
        WireError(kind: .tooLarge, description: "a message has more than \(limit) files, buffers and endpoints")
    }

    static func tooDeep(limit: Int) -> WireError {
        WireError(kind: .tooDeep, description: "a value is nested more than \(limit) levels deep")
    }
}
