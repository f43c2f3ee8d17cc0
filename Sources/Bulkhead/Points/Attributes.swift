// These types let the compiler check a definition. They keep nothing, because the build plugin reads their arguments
// from the source, and what it embeds is the only copy.
extension AppExtensionPoint {
    /// Something that a ``Definition`` says about its point.
    public protocol Attribute {}

    /// The protocol that the point's helpers implement. For `Analyzer`, the build generates `AnalyzerClient`,
    /// `AnalyzerPeerHandler` and `AnalyzerExtension`.
    public struct Interface: Attribute {
        /// Takes a protocol whose requirements are all `async throws` methods with Codable parameters and results.
        public init(_ protocol: Any.Type) {}
    }

    /// The strictest sandbox. The helper can compute, start threads, load its libraries and resources and use what it
    /// is handed, and has no other files, sockets, programs, signals to others or writable and executable memory.
    ///
    /// Without this or ``Unconfined``, a helper can also read the system's directories, use a private temporary
    /// directory and run programs, and still has no home directory and no network.
    public struct EnhancedSecurity: Attribute {
        /// False selects the default sandbox.
        public init(_ value: Bool = true) {}
    }

    /// No sandbox: the helper can do all that its user can. Its crashes are still its own.
    public struct Unconfined: Attribute {
        /// The reason is kept in the executable, for whoever reviews it.
        public init(reason: StaticString) {}
    }

    /// Lets the helper read a file, or a folder and all beneath it. A path that doesn't exist at launch is skipped.
    public struct ReadPath: Attribute {
        /// The path starts with `/`, or with `~/` for the host's home directory.
        public init(_ path: StaticString, reason: StaticString) {}
    }

    /// How much private memory the helper may allocate. Beyond it, allocation fails, which ends a Swift helper.
    /// There is no limit by default.
    public struct MemoryLimit: Attribute {
        /// At least 16.
        public init(mebibytes: Int) {}
    }

    /// Who shares a helper.
    public struct Lifecycle: Attribute {
        /// The choices.
        public struct Kind: Sendable {
            /// Each host process has a helper of its own. This is the default.
            public static let perHost: Kind = Kind()
            /// Once it is installed as a systemd unit, one helper serves every host, and exits when it is idle. Until
            /// then, each host launches its own.
            public static let shared: Kind = Kind()
        }

        /// Takes `.perHost` or `.shared`.
        public init(_ kind: Kind) {}
    }

    /// How long a helper has no calls before it is stopped. The default is 30 seconds.
    public struct IdleTimeout: Attribute {
        /// Takes `.seconds(…)` or `.milliseconds(…)`.
        public init(_ duration: Duration) {}
    }

    /// The deadline of a call, unless its client sets another. The default is 60 seconds.
    public struct CallTimeout: Attribute {
        /// Takes `.seconds(…)` or `.milliseconds(…)`.
        public init(_ duration: Duration) {}
    }

    /// The size of a call's encoded arguments or result. The default is 64 MiB.
    public struct MessageLimit: Attribute {
        /// From 1 to 1,024.
        public init(mebibytes: Int) {}
    }

    /// How deeply a value's containers may nest. The default is 128 levels.
    public struct NestingLimit: Attribute {
        /// From 1 to 512.
        public init(levels: Int) {}
    }

    /// How much may be in flight in one session. Further calls wait at the sender.
    public struct CallWindow: Attribute {
        /// The defaults are 1,024 calls and 128 MiB.
        public init(calls: Int = 1024, mebibytes: Int = 128) {}
    }

    /// In Package.swift, the target that the definition and its stubs are compiled into. The default is the target
    /// that declares the interface.
    public struct Target: Attribute {
        /// Takes the name of a target that uses `BulkheadPlugin`.
        public init(_ name: StaticString) {}
    }

    /// Whose helpers the point accepts.
    public struct Scope: Attribute {
        /// Who may supply a helper.
        public enum Restriction: Sendable {
            /// Only the host's own bundle.
            case application
            /// Anyone.
            case none
        }

        /// The default accepts only helpers that ship with the host.
        public init(restriction: Restriction = .application) {}
    }

    /// Whether helpers draw an interface. On Linux they can't, so true is an error at build time.
    public struct UserInterface: Attribute {
        /// What was declared.
        public let value: Bool

        /// Only false builds.
        public init(_ value: Bool = true) { self.value = value }
    }
}
