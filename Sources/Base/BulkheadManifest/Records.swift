/// An extension point, as its host defines it.
package struct PointRecord: Record, Hashable {
    package enum Scope: String, Codable, Sendable {
        /// Only helpers that ship with the host.
        case application
        /// Also extensions that are installed separately, once they are approved.
        case open
    }

    package static let kind: RecordKind = .point

    package var bundleIdentifier: String
    package var name: String
    /// The module that the definition is compiled into, by which the definition finds this record at run time.
    package var module: String
    package var scope: Scope = .application
    package var policy: Policy = Policy()

    package init(bundleIdentifier: String, name: String, module: String) {
        self.bundleIdentifier = bundleIdentifier
        self.name = name
        self.module = module
    }

    package var identifier: String { "\(bundleIdentifier).\(name)" }
}

/// An executable's statement that it serves an extension point.
package struct BindingRecord: Record, Hashable {
    package static let kind: RecordKind = .binding

    /// The point's identifier.
    package var point: String
    package var bundleIdentifier: String
    package var name: String
    /// The resource folders beside the executable that `Bundle.module` opens.
    package var resources: [String]
    /// What it asks for. Nil if it makes no declaration.
    package var permissions: [Permission]?
    package var collects: [DataUse]?
    package var trackingHosts: [String]?

    package init(point: String, bundleIdentifier: String, name: String, resources: [String]) {
        self.point = point
        self.bundleIdentifier = bundleIdentifier
        self.name = name
        self.resources = resources
    }
}

/// The protocol that a point's helpers implement, for tools to show and compare. Types are spelled as in the source.
package struct InterfaceRecord: Record, Equatable {
    package struct Method: Codable, Equatable, Sendable {
        /// As in `wordCount(in:limit:)`.
        package var name: String
        /// What tells it from its overloads on the wire.
        package var signature: String
        package var parameters: [Field]
        package var result: String?
        /// The `#if` condition that the method depends on.
        package var condition: String?
        package var documentation: String?
        /// The first object or closure type among its parameters and result, as in `any Document`.
        package var passedObject: String?

        package init(name: String, signature: String, parameters: [Field], result: String?, condition: String?) {
            self.name = name
            self.signature = signature
            self.parameters = parameters
            self.result = result
            self.condition = condition
        }
    }

    /// A type in its messages that has no direct coder.
    package struct SlowType: Codable, Equatable, Sendable {
        package var name: String
        /// In words that follow the name.
        package var reason: String

        package init(name: String, reason: String) {
            self.name = name
            self.reason = reason
        }
    }

    package static let kind: RecordKind = .interface
    /// It rises when tools need something new of an executable, while the records keep their format.
    package static let currentVersion: Int = 2

    /// That of the Bulkhead which built the executable. Version 1 doesn't state it.
    private var version: Int? = currentVersion
    package var point: String
    package var name: String
    package var methods: [Method]
    package var errors: [String]
    /// Whether it is the protocol that the host implements, for its helpers to call.
    package var isHosts: Bool
    package var documentation: String?
    /// The `RemoteObject` protocols that its methods pass, at any remove. Their errors are among this one's.
    package var objects: [InterfaceRecord]?
    package var slowTypes: [SlowType]?

    package init(point: String, name: String, methods: [Method], errors: [String], isHosts: Bool) {
        self.isHosts = isHosts
        self.point = point
        self.name = name
        self.methods = methods
        self.errors = errors
    }

    package var builtWithVersion: Int { version ?? 1 }
}

/// A type that an interface's messages hold.
package struct MessageTypeRecord: Record, Equatable {
    package struct Case: Codable, Equatable, Sendable {
        package var name: String
        package var fields: [Field]
        /// In an enum that has a `rawType`.
        package var rawValue: String?

        package init(name: String, fields: [Field]) {
            self.name = name
            self.fields = fields
        }
    }

    package static let kind: RecordKind = .messageType

    package var point: String
    package var name: String
    package var fields: [Field] = []
    package var cases: [Case] = []
    /// Whether its coding is not simply that of `fields` or `cases`, as when it writes its own `encode(to:)`.
    package var isOpaque: Bool = false
    /// True for a class whose coding is that of `fields`. It is opaque all the same, since a subclass may add to them.
    package var isPlainClass: Bool?
    /// For a type alias, what it stands for.
    package var alias: String?
    /// For an enum that is coded as its cases' raw values, if those are all known.
    package var rawType: String?
    /// For a generic type or alias, the names that `fields`, `cases` and `alias` use for its arguments.
    package var parameters: [String]?

    package init(point: String, name: String) {
        self.point = point
        self.name = name
    }
}

/// A parameter, a stored property or a part of an enum's payload.
package struct Field: Codable, Equatable, Sendable {
    package var name: String
    /// Nil where the source leaves the type to inference.
    package var type: String?

    package init(name: String, type: String?) {
        self.name = name
        self.type = type
    }
}
