internal import BulkheadManifest

// These types let the compiler check a definition. They keep nothing, because the build plugin reads their arguments
// from the source, and what it embeds is the only copy.
extension AppExtensionPoint {
    /// A setting, limit or permission that a ``Definition`` gives its point.
    public protocol Attribute {}

    /// Names the Swift protocol that the point's helpers implement.
    ///
    /// For a protocol called `Analyzer`, the build plugin generates `AnalyzerClient`, `AnalyzerPeerHandler` and
    /// `AnalyzerExtension`.
    public struct Interface: Attribute {
        /// Takes a protocol whose requirements are all `async throws` methods with Codable parameters and results.
        public init(_ protocol: Any.Type) {}
    }

    /// Names the protocol that the host implements, so that its helpers can call it back.
    ///
    /// For a protocol called `Office`, the host passes its implementation to its client's `init(host:)`. A handler in
    /// the helper then calls the host through `OfficeClient.current`.
    public struct HostInterface: Attribute {
        /// Takes a protocol that follows the same rules as one that you give to ``Interface``.
        public init(_ protocol: Any.Type) {}
    }

    /// Runs the point's helpers at the strictest sandbox level.
    ///
    /// The helper can compute, start threads, load its libraries and resources, and use the files that it is handed.
    /// Unless a permission allows more, it can't open other files or sockets. It can't run programs, signal other
    /// processes, or have memory that is both writable and executable.
    ///
    /// A point with neither this attribute nor ``Unconfined`` has the default level. There, a helper can also read the
    /// system's folders, use a private temporary folder and run programs. It still can't reach the user's home folder
    /// or the network.
    public struct EnhancedSecurity: Attribute {
        /// Selects the strictest sandbox level, or the default level if `value` is false.
        public init(_ value: Bool = true) {}
    }

    /// Runs the point's helpers without a sandbox.
    ///
    /// The helper can do everything that its user can. It is still a separate process, so its crash doesn't end the
    /// host.
    public struct Unconfined: Attribute {
        /// Takes a reason, which is kept in the executable for anyone who reviews it.
        public init(reason: StaticString) {}
    }

    /// Makes the point accept only helpers that are signed with this key.
    ///
    /// To accept several keys, repeat the attribute. The rule also applies to helpers that ship with the host.
    public struct SignedBy: Attribute {
        /// Takes a public key, as `bulkhead keygen` prints it.
        public init(_ key: StaticString) {}
    }

    /// Limits how much memory the helper may use.
    ///
    /// An allocation beyond the limit fails, which ends a Swift helper. A helper is also ended if it and its programs
    /// together use 64 MiB more than the limit, counting shared memory. With no limit, a helper is ended when it is about
    /// to use up the memory that it shares with its host.
    public struct MemoryLimit: Attribute {
        /// Takes the limit, which must be at least 16 MiB.
        public init(mebibytes: Int) {}
    }

    /// Limits how much CPU time each of the helper's processes may use over its whole life.
    ///
    /// A process that reaches the limit is ended. Because the time adds up across calls, the limit suits `.perCall`,
    /// and a pool that replaces its processes with `callsPerHelper`. There is no limit by default.
    public struct CPULimit: Attribute {
        /// Takes the limit, which must be at least 1 second.
        public init(seconds: Int) {}
    }

    /// Limits how many file descriptors the helper may have open.
    ///
    /// The calls in flight then bring the helper at most half that many descriptors. There is no limit by default.
    public struct OpenFileLimit: Attribute {
        /// Takes the limit, which must be at least 32.
        public init(count: Int) {}
    }

    /// Limits the size of each file or ``SharedBuffer`` that the helper writes.
    ///
    /// A helper that tries to exceed the limit is ended. There is no limit by default.
    public struct FileSizeLimit: Attribute {
        /// Takes the limit, which must be at least 1 MiB.
        public init(mebibytes: Int) {}
    }

    /// Limits how many threads the helper may have, including those that Swift and Bulkhead start.
    ///
    /// Beyond the limit, `pthread_create` fails. There is no limit by default.
    public struct ThreadLimit: Attribute {
        /// Takes the limit, which must be at least 8.
        public init(count: Int) {}
    }

    /// Limits how many processes and threads a default-level helper and its programs may have in total.
    ///
    /// Threads count as well as processes. Where the kernel can enforce the limit, starting one more of either fails.
    /// Elsewhere, Bulkhead counts them periodically, and ends a helper that is over the limit. By default a helper may have
    /// three quarters of what its host's control group has room for, and at most 6,144.
    public struct ProcessLimit: Attribute {
        /// Takes the limit, which must be at least 16.
        public init(count: Int) {}
    }

    /// Limits how much disk space the helper's temporary files may take in total.
    ///
    /// Bulkhead measures the files ten times a second, and ends a helper that is over the limit. A helper can
    /// therefore exceed the limit briefly. By default the files may take three quarters of the free space.
    public struct TemporaryDiskLimit: Attribute {
        /// Takes the limit, which must be at least 1 MiB.
        public init(mebibytes: Int) {}
    }

    /// Sets which calls share a helper's process.
    public struct Lifecycle: Attribute {
        /// A rule for which calls share a process.
        public struct Kind: Sendable {
            /// Each host process has one helper, which all of its clients share.
            ///
            /// This is the default lifecycle.
            public static let perHost: Kind = Kind()
            /// One helper serves every host, once you have installed the helper as a systemd unit.
            ///
            /// The shared service exits when it is idle. Until the unit is installed, each host launches a separate
            /// helper.
            public static let shared: Kind = Kind()
            /// Each client has a separate helper, which ends when the client and all of its copies have been released.
            ///
            /// The processes are capped at as many as the host's limit on open files leaves room for.
            public static let perClient: Kind = Kind()
            /// Each call runs in a fresh process.
            ///
            /// At most one process runs for each CPU core, or two on a machine with a single core.
            public static let perCall: Kind = Kind()

            /// Each client has a separate helper, and at most `processes` of them run at once.
            ///
            /// At the cap, a call that needs a new helper waits for another to end. Up to `queue` calls wait, and further
            /// calls fail with the code `overloaded`. If `processes` is nil, the cap is a fifth of what the host's limit
            /// on open files has beyond 64.
            public static func perClient(processes: Int? = nil, queue: Int = 1024) -> Kind { Kind() }

            /// Each call runs in a fresh process, and at most `processes` of them run at once.
            ///
            /// When all of the processes are busy, up to `queue` calls wait. Further calls fail with the code
            /// `overloaded`. If `processes` is nil, the cap is the number of CPU cores, and at least two. Once there has been
            /// a call, up to `spares` of the processes are started ahead of the next calls.
            public static func perCall(processes: Int? = nil, queue: Int = 1024, spares: Int = 1) -> Kind { Kind() }

            /// Calls share a pool of up to `size` processes, each of which serves one call at a time.
            ///
            /// When all of the processes are busy, up to `queue` calls wait. Further calls fail with the code
            /// `overloaded`. If you give `callsPerHelper`, Bulkhead replaces each process after that many calls. If you
            /// give `spares`, Bulkhead starts processes ahead of need until that many are idle.
            public static func pool(size: Int, queue: Int = 1024, callsPerHelper: Int? = nil, spares: Int? = nil)
                -> Kind
            { Kind() }
        }

        /// Takes a lifecycle, such as `.perCall` or `.pool(size: 4)`.
        public init(_ kind: Kind) {}
    }

    /// Makes each of the point's processes a fork of one template, which is much quicker than executing the helper.
    ///
    /// The template is a confined process of the helper that has run ``HelperExtension/prepareProcess()``, and that never
    /// gets a call. Its forks can't reach each other or the template, but they share its addresses and whatever its set-up
    /// has computed. The point needs a sandbox, and the lifecycle `.perCall`, `.perClient` or `.pool`.
    ///
    /// The host replaces a template after a crash of one of its forks, after ten minutes, or after 10,000 forks. The
    /// old template serves while its successor is set up. After one successor, the next waits for a second, or for four
    /// times as long as the set-up took if that is longer. But once 64 forks of one template have crashed, new calls
    /// wait for its successor, which starts at once.
    ///
    /// Clients with equal settings share a template, and a point keeps at most eight templates that have no forks.
    /// `helpers.statistics.templates` counts the templates that have been started.
    public struct ForkFromTemplate: Attribute {
        /// Creates the attribute.
        public init() {}
    }

    /// Sets how long a helper may go without calls before it is stopped.
    ///
    /// The default is 30 seconds. A `.perClient` helper has no idle timeout by default.
    public struct IdleTimeout: Attribute {
        /// Takes `.seconds(…)` or `.milliseconds(…)`.
        public init(_ duration: Duration) {}
    }

    /// Sets how long a shared service lets its open streams continue once it has begun to stop.
    ///
    /// After that time, the streams end with the code `helperStopped`. The default is one second.
    public struct StreamGrace: Attribute {
        /// Takes `.seconds(…)` or `.milliseconds(…)`.
        public init(_ duration: Duration) {}
    }

    /// Sets how long a call may take before it fails with the code `timedOut`.
    ///
    /// The default is 60 seconds. A client can set a different timeout with `with(timeout:)`.
    public struct CallTimeout: Attribute {
        /// Takes `.seconds(…)` or `.milliseconds(…)`.
        public init(_ duration: Duration) {}
    }

    /// Limits the size of a call's encoded arguments, and of its encoded result.
    ///
    /// The default is 64 MiB.
    public struct MessageLimit: Attribute {
        /// Takes the limit, which must be from 1 to 1,024 MiB.
        public init(mebibytes: Int) {}
    }

    /// Limits how deeply the containers in an argument or a result may nest.
    ///
    /// The default is 128 levels.
    public struct NestingLimit: Attribute {
        /// Takes the limit, which must be from 1 to 512 levels.
        public init(levels: Int) {}
    }

    /// Limits the calls that may be in flight in one session, by their number, size and file descriptors.
    ///
    /// Further calls wait at the sender until there is room.
    public struct CallWindow: Attribute {
        /// Takes the limits, which default to 1,024 calls, 128 MiB and 256 file descriptors.
        public init(calls: Int = 1024, mebibytes: Int = 128, descriptors: Int = 256) {}
    }

    /// Limits how far a stream's producer may run ahead of its reader.
    public struct StreamWindow: Attribute {
        /// Takes the limits, which default to 1,024 items and 4 MiB.
        public init(items: Int = 1024, mebibytes: Int = 4) {}
    }

    /// Limits how many files, shared buffers and endpoints one message may hold.
    ///
    /// The default is 64.
    public struct DescriptorLimit: Attribute {
        /// Takes the limit, which must be from 1 to 253.
        public init(count: Int) {}
    }

    /// Limits the total size of the ``SharedBuffer`` values in one message.
    ///
    /// The default is 4 GiB.
    public struct BufferLimit: Attribute {
        /// Takes the limit, which must be at least 1 MiB.
        public init(mebibytes: Int) {}
    }

    /// Names the target into which a definition in Package.swift is compiled, along with its generated code.
    ///
    /// The default is the target that declares the interface.
    public struct Target: Attribute {
        /// Takes the name of a target that uses `BulkheadPlugin`.
        public init(_ name: StaticString) {}
    }

    /// Sets whether the point accepts separate extensions, or only helpers that ship with the host.
    public struct Scope: Attribute {
        /// A rule for who may supply a helper.
        @nonexhaustive public enum Restriction: Sendable {
            /// The point accepts only helpers from the host's own bundle.
            case application
            /// The point also accepts anyone's separate extension, once the user has approved it.
            case none
        }

        /// Takes the restriction, which by default accepts only helpers that ship with the host.
        public init(restriction: Restriction = .application) {}
    }

    /// Says whether the point's helpers draw a user interface, as in Apple's API.
    ///
    /// Helpers can't draw one on Linux, so any value but false is an error at build time.
    public struct UserInterface: Attribute {
        /// The value that the definition declared.
        public let value: Bool

        /// Takes the value, which must be false for the definition to build.
        public init(_ value: Bool = true) { self.value = value }
    }
}
