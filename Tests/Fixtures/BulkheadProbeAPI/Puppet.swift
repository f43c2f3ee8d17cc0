import Bulkhead
import Foundation

/// What the helper in C does, and what the tests do in its name once it has surrendered its socket.
public protocol Puppet: Sendable {
    func processID() async throws -> Int32
    func mirror(_ things: Things) async throws -> Things
    func mirror(_ parcel: Parcel) async throws -> Parcel
    func mirror(_ rows: [Sparse]) async throws -> [Sparse]
    func mirror(_ buffer: SharedBuffer) async throws -> SharedBuffer
    func mirror(_ numbers: AsyncThrowingStream<Int, any Error>) async throws -> AsyncThrowingStream<Int, any Error>
    func zeros(count: Int) async throws -> Data
    func misbehave(_ how: String) async throws
    /// Sends its end of the connection over the socket, and does no more.
    func surrender(to socket: SharedFile) async throws
    func attempts() async throws -> [String: [Int32]]
    func beSibling() async throws -> String
    func attempts(onKin sibling: String) async throws -> [String: [Int32]]
    func fillSharedMemory() async throws
}

public struct Things: Codable, Sendable, Equatable {
    public var flag = true, least = Int.min, most = UInt64.max, ratio = 0.1, small: Float = 2.5
    public var text = "a\0é😀", data = Data([0, 255]), nothing: [Int?] = [nil, 1], empty: [String] = []
    public var integers = [1, -300], doubles = [1.5], floats: [Float] = [-2], named = ["a": [["b": 1]], "": []]

    public init() {}
}

/// It takes over a kibibyte of memory, and as little as four bytes to send.
public struct Sparse: Codable, Sendable {
    public struct Four<Part: Codable & Sendable>: Codable, Sendable {
        var a: Part, b: Part, c: Part, d: Part
    }

    public var text: String?
    var rest: Four<Four<Four<String>>>?

    public init(text: String? = nil) { self.text = text }
}

/// It leaves out rows that it can't decode.
public struct LenientRows: Codable, Sendable {
    public let rows: [Sparse]

    public init(count: Int) { rows = Array(repeating: Sparse(), count: count) }

    public init(from decoder: any Decoder) throws {
        rows = (try? decoder.container(keyedBy: CodingKeys.self).decode([Sparse].self, forKey: .rows)) ?? []
    }
}

// On a busy machine a test can wait long for its turn, and its helper must not stop meanwhile. Hence the idle timeouts.
extension AppExtensionPoint {
    @Definition public static var puppet: AppExtensionPoint {
        Name("puppet")
        Interface(Puppet.self)
        HostInterface(Office.self)
        EnhancedSecurity()
        Lifecycle(.perClient)
        MessageLimit(mebibytes: 1)
        CallWindow(calls: 256, mebibytes: 2)
        IdleTimeout(.seconds(600))
    }

    @Definition public static var tableEnhanced: AppExtensionPoint {
        Name("table-enhanced")
        EnhancedSecurity()
        ReadPath("/etc/passwd", reason: "to test a permission on a file")
        UnixSocket("/tmp/bulkhead-puppet/granted.socket", reason: "to test a connection")
        ReadPath("~/granted", reason: "to test a permission on a folder")
        EnvironmentVariable("PUPPET_TARGETS", reason: "to say what to aim at")
        MemoryLimit(mebibytes: 64)
        FileSizeLimit(mebibytes: 2)
        IdleTimeout(.seconds(600))
    }

    @Definition public static var tableStandard: AppExtensionPoint {
        Name("table-standard")
        WritePath("/tmp/bulkhead-puppet/writable", reason: "to test modes and times")
        WritePath("/tmp/bulkhead-puppet/missing", reason: "to test a path that doesn't exist")
        ReadPath("/tmp/bulkhead-puppet/readable", reason: "to test a grant beneath its own /tmp")
        ProgramFolder("/tmp/bulkhead-puppet/programs", reason: "to test a program that is not the system's")
        UnixSocket("/tmp/bulkhead-puppet/granted.socket", reason: "to test a connection")
        ReadPath("~/granted", reason: "to test a permission on a folder")
        EnvironmentVariable("PUPPET_TARGETS", reason: "to say what to aim at")
        MemoryLimit(mebibytes: 64)
        FileSizeLimit(mebibytes: 2)
        IdleTimeout(.seconds(600))
    }

    @Definition public static var forksEnhanced: AppExtensionPoint {
        Name("forks-enhanced")
        EnhancedSecurity()
        ReadPath("/etc/passwd", reason: "to test a permission on a file")
        UnixSocket("/tmp/bulkhead-puppet/granted.socket", reason: "to test a connection")
        ReadPath("~/granted", reason: "to test a permission on a folder")
        EnvironmentVariable("PUPPET_TARGETS", reason: "to say what to aim at")
        MemoryLimit(mebibytes: 64)
        FileSizeLimit(mebibytes: 2)
        Lifecycle(.perClient)
        ForkFromTemplate()
    }

    @Definition public static var forksStandard: AppExtensionPoint {
        Name("forks-standard")
        WritePath("/tmp/bulkhead-puppet/writable", reason: "to test modes and times")
        WritePath("/tmp/bulkhead-puppet/missing", reason: "to test a path that doesn't exist")
        ReadPath("/tmp/bulkhead-puppet/readable", reason: "to test a grant beneath its own /tmp")
        ProgramFolder("/tmp/bulkhead-puppet/programs", reason: "to test a program that is not the system's")
        UnixSocket("/tmp/bulkhead-puppet/granted.socket", reason: "to test a connection")
        ReadPath("~/granted", reason: "to test a permission on a folder")
        EnvironmentVariable("PUPPET_TARGETS", reason: "to say what to aim at")
        MemoryLimit(mebibytes: 64)
        FileSizeLimit(mebibytes: 2)
        Lifecycle(.perClient)
        ForkFromTemplate()
    }

    @Definition public static var tableUnconfined: AppExtensionPoint {
        Name("table-unconfined")
        Unconfined(reason: "the control for the sandbox's refusals")
        IdleTimeout(.seconds(600))
    }
}

extension PuppetClient {
    public init(at point: AppExtensionPoint) {
        self.init(_caller: .init(point: point.id, identity: nil, errorTypes: PuppetPeerHandler.errorTypes))
    }
}
