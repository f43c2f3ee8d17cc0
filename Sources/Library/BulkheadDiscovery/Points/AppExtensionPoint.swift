package import BulkheadManifest
internal import BulkheadSystem
public import FoundationEssentials

/// A type that declares extension points.
public protocol ExtensionPointDefining {}

/// A named kind of helper that a host can call, with the rules that such helpers run under.
///
/// Declare a point with ``Definition``, either in a target that uses `BulkheadPlugin` or in the `#if BULKHEAD` block of
/// Package.swift.
public struct AppExtensionPoint: Sendable, Identifiable, Hashable, ExtensionPointDefining {
    /// The reason why an extension point can't be used.
    @nonexhaustive public enum Error: Swift.Error, Hashable, CustomStringConvertible {
        /// The identifier is empty.
        case unspecifiedAppExtensionPointName
        /// Bulkhead never throws this error, because any Linux program can be a host.
        case hostMustBeApplicationOrAppExtension
        /// Bulkhead never throws this error, because the package's name is the default bundle identifier.
        case hostMustHaveBundleIdentifier
        /// This program carries no definition of the point with this identifier.
        case hostMustDefineAppExtensionPoint(String)
        /// Bulkhead never throws this error, which stands for a definition that can't be read.
        case invalidAppExtensionPoint

        /// A message that explains the error to a person.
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

    /// Declares an extension point, as a ``Name`` followed by any attributes.
    ///
    /// Every value in a definition must be a literal. The build plugin reads the definition from your source and embeds
    /// it in the program, and Bulkhead enforces that embedded copy.
    @resultBuilder
    public struct Definition {
        /// Returns the point whose definition the build plugin has embedded under this name.
        public static func buildBlock<each T: Attribute>(_ name: Name, _ attributes: repeat each T) -> AppExtensionPoint
        {
            let record = OwnManifest.points.first { $0.name == name.value && $0.module == name.module }
            return AppExtensionPoint(id: record?.identifier ?? name.value)
        }
    }

    /// Declares, in a helper, which extension point it serves.
    @resultBuilder
    public struct Bind {
        /// Returns the point that has this identifier.
        public static func buildBlock(_ identifier: Identifier) -> AppExtensionPoint {
            AppExtensionPoint(id: identifier.value)
        }
    }

    @available(
        *, unavailable, message: "an extension has no capabilities on Linux; its host's definition grants access"
    )
    public struct Capabilities: Sendable {}

    /// The name of a point, which must be unique in its bundle.
    public struct Name {
        fileprivate let value: String
        fileprivate let module: String

        /// Creates a name for a point.
        ///
        /// Leave `file` at its default. Bulkhead uses it to tell apart points that have the same name in different
        /// packages.
        public init(_ value: StaticString, file: StaticString = #fileID) {
            self.value = value.description
            module = String(file.description.prefix { $0 != "/" })
        }
    }

    /// Names the point that a helper serves.
    public struct Identifier {
        fileprivate let value: String

        /// Takes the point's full identifier: the host's bundle identifier, a dot and the point's name.
        public init(_ value: StaticString) { self.value = value.description }

        /// Identifies the point called `name` in the host that has this bundle identifier.
        public init(host bundleIdentifier: StaticString, name: StaticString) { value = "\(bundleIdentifier).\(name)" }
    }

    /// The point's identifier: the host's bundle identifier, a dot and the point's name.
    public let id: String

    private init(id: String) { self.id = id }

    /// Looks up a point that this program defines.
    ///
    /// - Throws: `AppExtensionPoint.Error` if the identifier is empty, or if this program carries no definition of the
    ///   point.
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
    /// A message that explains the error to a person.
    public var errorDescription: String? { description }
}
