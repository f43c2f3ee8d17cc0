// Every shape of object and closure that the generator takes. The tests compile this under each language mode.

public import Bulkhead
public import Foundation

public typealias Progress = @Sendable (Double) -> Void
public typealias Mapping<Value> = @Sendable (Value) async throws -> Value
public typealias AnyLeaf = any Plant.Leaf

public nonisolated struct Mark: Codable, Sendable {
    public var line: Int
}

public enum Plant {
    public protocol Leaf: RemoteObject {
        func mark() async throws -> Mark
        func parent() async throws -> (any Branch)?
    }

    public protocol Branch: Leaf, AnyObject {
        func leaves() async throws -> [String: AnyLeaf]
        func grow(_ count: Int) async throws
        func grow(_ names: String...) async throws
        @available(*, deprecated, message: "use grow") func sprout() async throws
        func seeds() async throws -> AsyncThrowingStream<(any Leaf, Foundation.Data), any Swift.Error>
    }
}

@MainActor public protocol Window: RemoteObject {
    func title() async throws -> String
    func redraws(_ lines: Int...) async throws -> AsyncThrowingStream<Progress, any Swift.Error>
}

#if os(Linux)
public nonisolated protocol Terminal: RemoteObject {
    func onLinux(_ done: @escaping @Sendable () -> Void) async throws
}
#else
public protocol Terminal: RemoteObject {
    func elsewhere(_ done: @escaping @Sendable (NoSuchType) -> Void) async throws
}
#endif

public protocol Garden: Sendable {
    func plant(_ leaves: any Plant.Leaf..., on branch: (any Plant.Branch)!) async throws -> (AnyLeaf, any Window)
    func terminal() async throws -> any Terminal
    func watch(_ progress: @escaping Progress, _ more: [Progress], last: Progress?) async throws
    func each(_ first: @escaping Progress, _ rest: Progress...) async throws
    func mapping(_ mapping: @escaping Mapping<[Mark]>) async throws -> Mapping<(Int, name: String)>
    func nested(_ body: @escaping @Sendable (_ leaf: any Plant.Leaf, @escaping Progress) async throws -> Progress)
        async throws
    func isolated(
        _ here: nonisolated(nonsending) @escaping @Sendable () async throws -> Void,
        _ there: @escaping @Sendable @concurrent () async throws -> Void
    ) async throws
    #if !os(Linux)
    func missing(_ done: @escaping @Sendable (NoSuchType) -> Void, _ shared: @escaping Progress) async throws
    #endif
}

extension AppExtensionPoint {
    @Definition static var garden: AppExtensionPoint {
        Name("garden")
        Interface((any Garden).self)
        Lifecycle(.perClient(processes: 4))
    }
}
