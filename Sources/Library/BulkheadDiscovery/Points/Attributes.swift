internal import BulkheadManifest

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

    /// The protocol that the host implements, for its helpers to call back. For `Office`, the host passes one to its
    /// client's `init(host:)`, and a handler calls it through `OfficeClient.current`.
    public struct HostInterface: Attribute {
        /// Takes a protocol of the same kind as ``Interface`` does.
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

    /// Accepts only helpers that are signed with this key, or with that of another `SignedBy`. It applies to those that
    /// ship with the host too.
    public struct SignedBy: Attribute {
        /// Takes a public key, as `bulkhead keygen` prints it.
        public init(_ key: StaticString) {}
    }

    /// How much private memory the helper may allocate. Beyond it, allocation fails, which ends a Swift helper.
    /// There is no limit by default.
    public struct MemoryLimit: Attribute {
        /// At least 16.
        public init(mebibytes: Int) {}
    }

    /// How much processor time one process of the helper may use in its life, after which it is ended. It suits
    /// `.perCall`, and a pool whose processes are replaced. There is no limit by default.
    public struct CPULimit: Attribute {
        /// At least 1.
        public init(seconds: Int) {}
    }

    /// How many descriptors the helper may have open. Calls in flight then bring it at most half as many.
    public struct OpenFileLimit: Attribute {
        /// At least 32.
        public init(count: Int) {}
    }

    /// How large the helper may make a file or a ``SharedBuffer``. Trying for more ends it.
    public struct FileSizeLimit: Attribute {
        /// At least 1.
        public init(mebibytes: Int) {}
    }

    /// How many threads the helper may have, counting those of Swift and of Bulkhead. Beyond it, `pthread_create` fails.
    public struct ThreadLimit: Attribute {
        /// At least 8.
        public init(count: Int) {}
    }

    /// How many processes and threads a default-level helper and its programs may have together.
    ///
    /// Where the kernel can enforce it, starting one more fails. Elsewhere the helper is ended when it is found to be over.
    public struct ProcessLimit: Attribute {
        /// At least 16.
        public init(count: Int) {}
    }

    /// How much disk the helper's temporary files may take together. It is measured five times a second, and a helper
    /// that is found to be over is ended.
    public struct TemporaryDiskLimit: Attribute {
        /// At least 1.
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
            /// Each client has a helper of its own, which ends when the client and its copies have been released.
            public static let perClient: Kind = Kind()
            /// Each call has a fresh process, with at most one on each core, and two on a single core.
            public static let perCall: Kind = Kind()

            /// Each call has a fresh process. Beyond `processes` at once, up to `queue` calls wait, and further ones
            /// fail with the code `overloaded`.
            public static func perCall(processes: Int? = nil, queue: Int = 1024) -> Kind { Kind() }

            /// Up to `size` processes each take one call at a time, and are replaced after `callsPerHelper` calls. Up
            /// to `queue` calls wait, and further ones fail with the code `overloaded`.
            public static func pool(size: Int, queue: Int = 1024, callsPerHelper: Int? = nil) -> Kind { Kind() }
        }

        /// Takes one of the kinds.
        public init(_ kind: Kind) {}
    }

    /// How long a helper has no calls before it is stopped. The default is 30 seconds, and none for `.perClient`.
    public struct IdleTimeout: Attribute {
        /// Takes `.seconds(…)` or `.milliseconds(…)`.
        public init(_ duration: Duration) {}
    }

    /// How long a shared service that is stopping lets its streams go on, before they end with `helperStopped`. The
    /// default is a second.
    public struct StreamGrace: Attribute {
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
        /// The defaults are 1,024 calls, 128 MiB and 256 descriptors.
        public init(calls: Int = 1024, mebibytes: Int = 128, descriptors: Int = 256) {}
    }

    /// How far a stream's producer may run ahead of its reader.
    public struct StreamWindow: Attribute {
        /// The defaults are 1,024 items and 4 MiB.
        public init(items: Int = 1024, mebibytes: Int = 4) {}
    }

    /// How many files, buffers and endpoints one message may hold. The default is 64.
    public struct DescriptorLimit: Attribute {
        /// From 1 to 253.
        public init(count: Int) {}
    }

    /// The size of one message's ``SharedBuffer``s together. The default is 4 GiB.
    public struct BufferLimit: Attribute {
        /// At least 1.
        public init(mebibytes: Int) {}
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
        @nonexhaustive public enum Restriction: Sendable {
            /// Only the host's own bundle.
            case application
            /// Anyone, once the user has approved the extension.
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
