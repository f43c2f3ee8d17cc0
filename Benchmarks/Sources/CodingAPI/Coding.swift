import Bulkhead
import EchoAPI
import FoundationEssentials
import Models

/// Each `mirror` returns its argument.
public protocol Coding: Sendable {
    func mirror(_ value: Small) async throws -> Small
    func mirror(_ value: [Record]) async throws -> [Record]
    func mirror(_ value: [KeyedRecord]) async throws -> [KeyedRecord]
    func mirror(_ value: [CustomRecord]) async throws -> [CustomRecord]
    func mirror(_ value: [ConformingRecord]) async throws -> [ConformingRecord]
    func mirror(_ value: [PrivateRecord]) async throws -> [PrivateRecord]
    func mirror(_ value: [ClassRecord]) async throws -> [ClassRecord]
    func mirror(_ value: [ForeignRecord]) async throws -> [ForeignRecord]
    func mirror(_ value: [LinkRecord]) async throws -> [LinkRecord]
    func mirror(_ value: Page<Record>) async throws -> Page<Record>
    /// For the varlink gateway, which numbers overloads.
    func records(_ value: [Record]) async throws -> [Record]
    func numbers(_ value: [Int]) async throws -> [Int]
    /// Makes new bytes that all have this value.
    func data(count: Int, value: UInt8) async throws -> Data
    func buffer(count: Int, value: UInt8) async throws -> SharedBuffer
    /// Returns a closure that gives all of the buffer's bytes a value.
    func filler(of buffer: ReusableBuffer) async throws -> @Sendable (UInt8) async throws -> Void
}

extension AppExtensionPoint {
    @Definition
    public static var coding: AppExtensionPoint {
        Name("coding")
        Interface(Coding.self)
        EnhancedSecurity()
    }

    @Definition
    public static var xpcEcho: AppExtensionPoint {
        Name("xpc-echo")
        EnhancedSecurity()
    }
}
