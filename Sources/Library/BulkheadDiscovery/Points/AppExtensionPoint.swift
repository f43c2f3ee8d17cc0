package import BulkheadManifest
internal import BulkheadSystem
public import FoundationEssentials

/// A type that declares extension points.
public protocol ExtensionPointDefining {}

/// A place where a host accepts helpers, with the rules that they run under.
///
/// Declare one with ``Definition``, in a target that uses `BulkheadPlugin` or in the `#if BULKHEAD` block of
/// Package.swift.
public struct AppExtensionPoint: Sendable, Identifiable, Hashable, ExtensionPointDefining {
    /// Why an extension point can't be used.
    @nonexhaustive public enum Error: Swift.Error, Hashable, CustomStringConvertible {
        /// The identifier is empty.
        case unspecifiedAppExtensionPointName
        /// Never thrown on Linux, where any program can be a host.
        case hostMustBeApplicationOrAppExtension
        /// Never thrown on Linux, where the package's name is the default bundle identifier.
        case hostMustHaveBundleIdentifier
        /// This program carries no definition of the point with this identifier.
        case hostMustDefineAppExtensionPoint(String)
        /// This program's definition of the point can't be read.
        case invalidAppExtensionPoint

        /// What is wrong, for a person.
        public var description: String {
            switch self {
            case .unspecifiedAppExtensionPointName: "The extension point has no name."
            case .hostMustBeApplicationOrAppExtension: "The host must be an application or an extension."
            case .hostMustHaveBundleIdentifier: "The host must have a bundle identifier."
            case .hostMustDefineAppExtensionPoint(let identifier): OwnManifest.advice(forUndefined: identifier)
            case .invalidAppExtensionPoint: "The extension point's definition can't be read."
            }
        }
    }

    /// Declares an extension point: a ``Name``, then any attributes.
    ///
    /// The build plugin reads the declaration and embeds it in the program, and that copy is the one in force. Every
    /// value must therefore be a literal.
    @resultBuilder
    public struct Definition {
        /// Finds the embedded copy of the declaration.
        public static func buildBlock<each T: Attribute>(_ name: Name, _ attributes: repeat each T) -> AppExtensionPoint
        {
            let record = OwnManifest.points.first { $0.name == name.value && $0.module == name.module }
            return AppExtensionPoint(id: record?.identifier ?? name.value)
        }
    }

    /// Declares, in a helper, which extension point it serves.
    @resultBuilder
    public struct Bind {
        /// The point with this identifier.
        public static func buildBlock(_ identifier: Identifier) -> AppExtensionPoint {
            AppExtensionPoint(id: identifier.value)
        }
    }

    @available(
        *, unavailable, message: "an extension has no capabilities on Linux; its host's definition grants access"
    )
    public struct Capabilities: Sendable {}

    /// The name of a point, unique in its bundle.
    public struct Name {
        fileprivate let value: String
        fileprivate let module: String

        /// Leave `file` to its default, which tells apart points of the same name in different packages.
        public init(_ value: StaticString, file: StaticString = #fileID) {
            self.value = value.description
            module = String(file.description.prefix { $0 != "/" })
        }
    }

    /// Names the point that a helper serves.
    public struct Identifier {
        fileprivate let value: String

        /// The host's bundle identifier, a dot and the point's name.
        public init(_ value: StaticString) { self.value = value.description }

        /// The point called `name` in the host with this bundle identifier.
        public init(host bundleIdentifier: StaticString, name: StaticString) { value = "\(bundleIdentifier).\(name)" }
    }

    /// The host's bundle identifier, a dot and the point's name.
    public let id: String

    private init(id: String) { self.id = id }

    /// The point that this program defines under this identifier.
    public init(identifier: StaticString) throws {
        guard identifier.utf8CodeUnitCount > 0 else { throw Error.unspecifiedAppExtensionPointName }
        id = identifier.description
        _ = try record()
    }

    package func record() throws(Error) -> PointRecord {
        guard let record = try? OwnManifest.point(id) else { throw .hostMustDefineAppExtensionPoint(id) }
        return record
    }
}

extension AppExtensionPoint.Error: LocalizedError {
    /// What is wrong, for a person.
    public var errorDescription: String? { description }
}
