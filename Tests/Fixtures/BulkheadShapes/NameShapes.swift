// Names and attributes that generated code has to work around, for the tests that call through that code.

public import Bulkhead
public import Foundation

extension URL {
    public struct Refusal: Swift.Error, Codable {
        public nonisolated init() {}
    }
}

@available(*, deprecated)
public enum RetiredFailure: Swift.Error, Codable {
    case gone
}

@_spi(Names)
public protocol Names: Sendable {
    typealias ID = Int

    // swift-format-ignore: AlwaysUseLowerCamelCase
    func order(_ argument2: Self.ID, _: Self.ID, await: Int, _writer: Int, Self: Int) async throws(any Swift.Error)
        -> [Int]
    func refuse() async throws
    #if os(Linux)
    @available(*, deprecated)
    #endif
    func retire() async throws
}

extension AppExtensionPoint {
    @Definition public static var names: AppExtensionPoint {
        Name("names")
        Interface((any Names).self)
    }
}
