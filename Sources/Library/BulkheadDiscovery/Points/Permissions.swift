internal import BulkheadLaunch

// As with the other attributes, the build plugin reads these from the source. Each reason is shown to the user.
extension AppExtensionPoint {
    /// Something that a helper can say of itself in a ``Declaration``.
    public protocol Statement {}

    /// Declares, in a helper's executable target, which of its point's permissions it needs and what it does with data.
    ///
    /// ```swift
    /// extension AppExtensionPoint {
    ///     @Declaration static var declaration: Declaration { StateFolder(reason: "to remember ignored words") }
    /// }
    /// ```
    ///
    /// A helper with no declaration has all of its point's permissions, or none if the point is open to others.
    @resultBuilder
    public struct Declaration {
        /// The build plugin embeds the statements in the executable.
        public static func buildBlock<each T: Statement>(_ statements: repeat each T) -> Declaration { Declaration() }
    }

    /// Lets the helper read a file, or a folder and all beneath it. A path that doesn't exist at launch is skipped.
    public struct ReadPath: Attribute, Statement {
        /// The path starts with `/`, or with `~/` for the host's home directory.
        public init(_ path: StaticString, reason: StaticString) {}
    }

    /// Lets the helper read and write a file, or also create and remove things in a folder. A path that doesn't exist
    /// at launch is skipped.
    public struct WritePath: Attribute, Statement {
        /// The path starts with `/`, or with `~/` for the host's home directory.
        public init(_ path: StaticString, reason: StaticString) {}
    }

    /// Gives the helper a folder of its own that outlasts it: ``Granted/stateFolder``.
    public struct StateFolder: Attribute, Statement {
        /// Takes the reason alone.
        public init(reason: StaticString) {}
    }

    /// Gives the helper a folder of its own in memory, which lasts until the user logs out or the machine stops:
    /// ``Granted/runtimeFolder``.
    public struct RuntimeFolder: Attribute, Statement {
        /// Takes the reason alone.
        public init(reason: StaticString) {}
    }

    /// Lets the helper use one access group of its app's `BulkheadVault`. The app's own has the name of its bundle
    /// identifier.
    public struct VaultGroup: Attribute, Statement {
        /// A separate extension gets it only if the point's definition has that extension's key in `signedBy`.
        public init(_ name: StaticString, signedBy: [StaticString] = [], reason: StaticString) {}
    }

    /// Lets the host grant a folder that it chooses at run time, with
    /// ``AppExtensionIdentity/granting(folder:writable:)``.
    public struct ChosenFolder: Attribute, Statement {
        /// By default it can only be read.
        public init(writable: Bool = false, reason: StaticString) {}
    }

    /// Gives an ``EnhancedSecurity`` helper a private folder on disk as its `TMPDIR`, `HOME` and working directory. It
    /// is removed when the helper ends. A default-level helper has one already.
    public struct TemporaryFolder: Attribute, Statement {
        /// Takes the reason alone.
        public init(reason: StaticString) {}
    }

    /// Lets the helper load the modules in a folder, as a library does with `dlopen`, and the libraries that they link.
    public struct LoadableModules: Attribute, Statement {
        /// The path starts with `/`. A `*` stands for any part of a name, such as a version or an architecture. It
        /// may also name one library.
        public init(_ path: StaticString, reason: StaticString) {}
    }

    /// Lets the helper read the system's fonts, with fontconfig's settings and cache.
    public struct Fonts: Attribute, Statement {
        /// Takes the reason alone.
        public init(reason: StaticString) {}
    }

    /// Lets the helper connect to one Unix stream socket, with ``Granted/connection(to:)``.
    public struct UnixSocket: Attribute, Statement {
        /// The path starts with `/`.
        public init(_ path: StaticString, reason: StaticString) {}
    }

    /// Passes on a variable of the host's environment, or sets one.
    public struct EnvironmentVariable: Attribute, Statement {
        /// Those that steer the loader or the launcher, such as `LD_PRELOAD`, are refused.
        public init(_ name: StaticString, reason: StaticString) {}

        /// Sets it to `value`, whatever the host has.
        public init(_ name: StaticString, value: StaticString, reason: StaticString) {}
    }

    /// Lets the helper read a systemd credential: ``Granted/credential(_:)``.
    public struct Credential: Attribute, Statement {
        /// Takes the credential's name.
        public init(_ name: StaticString, reason: StaticString) {}
    }

    /// Lets the helper use TCP and UDP with any host, including this one. ``FetchHost`` is narrower.
    public struct Network: Attribute, Statement {
        /// Takes the reason alone.
        public init(reason: StaticString) {}
    }

    /// Lets the helper make requests to one host, on any port, through `BulkheadFetch`.
    public struct FetchHost: Attribute, Statement {
        /// In the definition of an open point, `"*"` lets each extension name its own hosts. A pin is the SHA-256 digest
        /// of a server's public key, in base64; give none, or at least two.
        public init(
            _ host: StaticString, allowsPlainHTTP: Bool = false, pins: [StaticString] = [], reason: StaticString
        ) {}
    }

    /// Lets the helper call another of the host's points with that point's generated client. The host starts a process
    /// for it, under that point's own sandbox.
    public struct UsePoint: Attribute, Statement {
        /// Takes the point's bundle identifier, a dot and its name.
        public init(_ identifier: StaticString, reason: StaticString) {}
    }

    /// Says that the extension collects a kind of data. It is shown to the user, and nothing can enforce it.
    public struct CollectsData: Statement {
        /// The kinds of data.
        @nonexhaustive public enum Kind: Sendable {
            /// A name, an address, an email address or a telephone number.
            case contactInfo
            /// Medical or fitness data.
            case health
            /// Payments, accounts, income or debts.
            case financial
            /// Where the user is or has been.
            case location
            /// Ethnicity, beliefs, sexuality, biometrics and the like.
            case sensitive
            /// The people whom the user knows.
            case contacts
            /// Documents, messages, pictures or recordings.
            case userContent
            /// What the user has looked at.
            case browsingHistory
            /// What the user has searched for.
            case searchHistory
            /// Numbers or names that single out a user or a machine.
            case identifiers
            /// What the user has bought.
            case purchases
            /// How the program is used.
            case usage
            /// Crashes, errors and timings.
            case diagnostics
            /// Anything else.
            case other
        }

        /// Takes one kind, and what it is used for.
        public init(_ kind: Kind, reason: StaticString) {}
    }

    /// Says that a host which the extension reaches tracks the user. It grants nothing.
    public struct TrackingHost: Statement {
        /// Takes the host's name.
        public init(_ host: StaticString) {}
    }
}
