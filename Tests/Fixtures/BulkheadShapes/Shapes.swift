// Every shape of method that the generator takes. The tests compile this under each language mode, so it keeps to what
// all of them accept.

public import Bulkhead
public import BulkheadProbeAPI
public import Foundation

public struct Data: Codable, Sendable, Equatable {
    public var text: String

    public nonisolated init(text: String) { self.text = text }
}

public enum Result: Codable, Sendable {
    case good
}

public enum Error: Swift.Error, Codable {
    case bad(Int)
}

public struct Configuration: Codable, Sendable {
    public nonisolated init() {}
}

public struct Task: Codable, Sendable {}
public struct Duration: Codable, Sendable {}

public typealias Numbers = AsyncThrowingStream<Int, any Swift.Error>
public typealias Span = (first: Int, last: Int)
public typealias Nothing = Void
public typealias Pair<Part> = (Part, Part)
public typealias Feed<Item> = AsyncThrowingStream<Item, any Swift.Error>
public typealias Table<Key: Hashable, Value> = [Key: Value]

public enum Library {
    public struct Book: Codable, Sendable {
        public var title: String

        public nonisolated init(title: String) { self.title = title }
    }

    public protocol Shelf: Sendable {
        typealias Position = Int

        func book(at position: Position) async throws -> Book?
    }
}

public protocol Base: Sendable {
    func restated(_ numbers: [Int]?) async throws
    func inherited() async throws -> String
}

public protocol Left: Base {}
public protocol Right: Base {
    // swift-format-ignore: UseShorthandTypeNames
    func restated(_ numbers: Optional<Array<Swift.Int>>) async throws -> Nothing
    func inherited() async throws -> String
}

/// Has a method of each shape.
public protocol Shapes: Left, Right, Library.Shelf {
    func nothing() async throws
    func explicitVoid() async throws -> Swift.Void
    /// Adds them up.
    /// - Returns: The sum.
    @discardableResult
    func many(_ a: Int, _: Int, c: Int, d e: Int, f: Int?, g: [Int], h: [String: Int]) async throws -> Int
    func overloaded(_ value: Int) async throws -> String
    func overloaded(_ value: Int?) async throws -> String
    func overloaded(_ value: String) async throws -> String
    func overloaded(label value: String) async throws -> String
    func byResult() async throws -> Int
    func byResult() async throws -> String
    func byResult() async throws
    func `default`(in: Int, for self: Int, `inout`: Int, `var` class: Int) async throws -> [Int]
    func `init`(_ call: Int, result: Int, arguments: Int, implementation: Int) async throws -> Int
    func `with spaces`(`a label`: Int) async throws -> Int
    func with(timeout: Int) async throws -> Int
    func shadows(_ data: Data, _ configuration: Configuration, _ task: Task?, _ duration: Duration?) async throws
        -> Result
    func throwsOwnError() async throws
    func imported(_ tree: Tree, _ bytes: Foundation.Data, _ id: UUID) async throws -> URL
    func nested(_ value: Int??) async throws -> Int??
    func tuples(_ pair: (Int, String), _ spans: [Span]) async throws -> (
        sum: Int, rest: (String, Span?), [String: (Int, Int)]
    )
    func variadic(_ numbers: Int..., scale: Int) async throws -> Int
    func ownership(_ a: borrowing String, _ b: consuming String, _ c: sending String) async throws -> sending String
    func unwrapped(_ value: Int!) async throws -> Int!
    func streams(_ all: [Numbers], _ files: AsyncThrowingStream<(SharedFile, Span), any Swift.Error>?) async throws
        -> (Int, Numbers)
    func aliasOfVoid() async throws -> Nothing
    func genericAliases(_ pairs: Table<String, Pair<Int>>, _ names: Table<Int, String>) async throws -> Feed<
        Pair<String>
    >
    // swift-format-ignore: UseShorthandTypeNames
    func longForms(_ spans: Swift.Array<Span>, _ numbers: Optional<Numbers>, _ plain: Optional<Int>) async throws
        -> Dictionary<String, Optional<(Int, Int)>>
    func never() async throws -> Never
    @available(*, deprecated, message: "it is old")
    func deprecated() async throws
    #if os(Linux)
    func conditional() async throws -> String
    #elseif os(macOS) && DEBUG
    func conditional(_ missing: NoSuchType) async throws
    #else
    func conditional() async throws -> NoSuchType
    #endif
}

public protocol ClassBound: AnyObject, Sendable {
    func ping() async throws
}

package protocol InPackage {
    func echo(_ date: Date) async throws -> Date
}

/// It inherits from another module, where `Data` is Foundation's.
public nonisolated protocol Wider: Probe {}

public protocol Front: Sendable {
    func ask(_ book: Library.Book) async throws -> Numbers
}

protocol Empty: Sendable {}

extension AppExtensionPoint {
    @Definition public static var shapes: AppExtensionPoint {
        Name("shapes")
        Interface((any Shapes).self)
        HostInterface((any Front).self)
        #if DEBUG
        CallTimeout(.seconds(90))
        #endif
    }

    @Definition static var shelf: AppExtensionPoint {
        Name("shelf")
        Interface((any Library.Shelf).self)
        // Another point has this too.
        HostInterface((any Front).self)
        Lifecycle(.perCall(queue: 0))
    }

    @Definition static var classBound: AppExtensionPoint {
        Name("class-bound")
        Interface((any ClassBound).self)
        // This is a point's interface too, and is less than public.
        HostInterface((any InPackage).self)
    }

    @Definition static var inPackage: AppExtensionPoint {
        Name("in-package")
        Interface((any InPackage).self)
    }

    @Definition static var wider: AppExtensionPoint {
        Name("wider")
        Interface((any Wider).self)
        // A dependency has the stubs for this.
        HostInterface((any Probe).self)
    }

    #if os(Linux)
    @Definition static var empty: AppExtensionPoint {
        Name("empty")
        Interface((any Empty).self)
    }
    #endif
}
