import Bulkhead
import EchoAPI

public protocol Mirror: RemoteObject {
    func echo(_ small: Small) async throws -> Small
}

public protocol Factory: Sendable {
    func echo(_ small: Small) async throws -> Small
    func mirror() async throws -> any Mirror
    func mirrors(count: Int) async throws -> [any Mirror]
    /// Each of these has its caller echo the message, once.
    func echo(_ small: Small, by closure: @escaping @Sendable (Small) async throws -> Small) async throws -> Small
    func echo(byHost small: Small) async throws -> Small
    /// Reports copies of an item, numbered from 1.
    func copies(of small: Small, count: Int, to report: @escaping @Sendable (Small) -> Void) async throws
    func processID() async throws -> Int32
}

public protocol FactoryHost: Sendable {
    func echo(_ small: Small) async throws -> Small
}

extension AppExtensionPoint {
    @Definition
    public static var factory: AppExtensionPoint {
        Name("factory")
        Interface(Factory.self)
        HostInterface(FactoryHost.self)
        EnhancedSecurity()
    }
}
