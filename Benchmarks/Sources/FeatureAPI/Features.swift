import BulkheadFetch
import EchoAPI
import FoundationEssentials

public protocol Mirroring: Sendable {
    func mirror(records: [Record]) async throws -> [Record]
}

/// Each method that takes bytes returns how many there were.
public protocol Features: Mirroring {
    /// Throws the records back in a `Rejection`.
    func reject(_ records: [Record]) async throws
    func pieces(count: Int, bytes: Int) async throws -> AsyncThrowingStream<Data, any Error>
    func take(_ pieces: AsyncThrowingStream<Data, any Error>) async throws -> Int
    func read(_ file: SharedFile) async throws -> Int
    func readByPath(_ file: SharedFile) async throws -> Int
    /// Runs `head` on `/dev/zero`.
    func output(bytes: Int) async throws -> Int
    func fetch(_ url: String) async throws -> Int
}

public protocol ActorMirror: Mirroring {}
public protocol MainActorMirror: Mirroring {}
public protocol PythonMirror: Mirroring {}

public struct Rejection: Error, Codable {
    public let records: [Record]

    public init(_ records: [Record]) { self.records = records }
}

extension AppExtensionPoint {
    @Definition
    public static var features: AppExtensionPoint {
        Name("features")
        Interface(Features.self)
        FetchHost("127.0.0.1", allowsPlainHTTP: true, reason: "to reach the benchmark's own server")
    }

    @Definition
    public static var actorMirror: AppExtensionPoint {
        Name("actor-mirror")
        Interface(ActorMirror.self)
    }

    @Definition
    public static var mainActorMirror: AppExtensionPoint {
        Name("main-actor-mirror")
        Interface(MainActorMirror.self)
    }

    @Definition
    public static var pythonMirror: AppExtensionPoint {
        Name("python-mirror")
        Interface(PythonMirror.self)
    }
}
