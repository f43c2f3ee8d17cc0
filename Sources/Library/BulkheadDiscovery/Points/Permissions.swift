internal import BulkheadLaunch

// As with the other attributes, the build plugin reads these from the source. Each reason is shown to the user.
extension AppExtensionPoint {
    /// A permission or a disclosure that a helper can list in its ``Declaration``.
    public protocol Statement {}

    /// Declares which of its point's permissions a helper needs, and what the helper does with data.
    ///
    /// Put the declaration in the helper's executable target:
    ///
    /// ```swift
    /// extension AppExtensionPoint {
    ///     @Declaration static var declaration: Declaration { StateFolder(reason: "to remember ignored words") }
    /// }
    /// ```
    ///
    /// A helper with no declaration gets all of its point's permissions. The exception is a point that accepts separate
    /// extensions, where such a helper gets none.
    @resultBuilder
    public struct Declaration {
        /// Accepts the statements, which the build plugin reads from your source and embeds in the executable.
        public static func buildBlock<each T: Statement>(_ statements: repeat each T) -> Declaration { Declaration() }
    }

    /// Lets the helper read a file, or a folder and everything beneath it.
    ///
    /// Bulkhead skips a path that doesn't exist when the helper is launched.
    public struct ReadPath: Attribute, Statement {
        /// Takes a path that starts with `/`, or with `~/` for the host's home folder.
        public init(_ path: StaticString, reason: StaticString) {}
    }

    /// Lets the helper read and write a file, or read, write, create and remove files in a folder.
    ///
    /// The path must exist. While it doesn't, saving there fails.
    public struct WritePath: Attribute, Statement {
        /// Takes a path that starts with `/`, or with `~/` for the host's home folder.
        public init(_ path: StaticString, reason: StaticString) {}
    }

    /// Lets a default-level helper run the programs in a folder, and read everything beneath it.
    ///
    /// The system's own programs need no permission. Use this for others, such as one that is installed in `/opt`. The
    /// folder is not added to the helper's `PATH`, so name such a program by its full path.
    public struct ProgramFolder: Attribute, Statement {
        /// Takes a path that starts with `/`, or with `~/` for the host's home folder.
        public init(_ path: StaticString, reason: StaticString) {}
    }

    /// Gives the helper a folder whose contents are kept after the helper exits.
    ///
    /// The helper finds the path in ``Granted/stateFolder``. All processes of the same helper share the folder.
    public struct StateFolder: Attribute, Statement {
        /// Takes the reason for the permission, which is shown to the user.
        public init(reason: StaticString) {}
    }

    /// Gives the helper a folder in memory, which lasts until the user logs out or the machine stops.
    ///
    /// The helper finds the path in ``Granted/runtimeFolder``.
    public struct RuntimeFolder: Attribute, Statement {
        /// Takes the reason for the permission, which is shown to the user.
        public init(reason: StaticString) {}
    }

    /// Lets the helper use one access group of its app's vault, through `BulkheadVault`.
    ///
    /// The app's own group is named after the app's bundle identifier.
    public struct VaultGroup: Attribute, Statement {
        /// Takes the group's name, and the keys of the separate extensions that may use the group.
        ///
        /// A separate extension gets the permission only if the point's definition lists that extension's key in
        /// `signedBy`.
        public init(_ name: StaticString, signedBy: [StaticString] = [], reason: StaticString) {}
    }

    /// Lets the host choose a folder at run time and grant it to the helper.
    ///
    /// The host calls ``AppExtensionIdentity/granting(folder:as:writable:)``, and the helper finds the path with
    /// ``Granted/chosenPath(_:)``. The one folder that may have no name is in ``Granted/chosenFolder``.
    ///
    /// A name has letters, digits and `_`. The helper's programs find the path in the environment variable whose
    /// name is `BULKHEAD_CHOSEN_PATH_` followed by that name.
    public struct ChosenFolder: Attribute, Statement {
        /// Allows a read-only grant under this name, or also a writable one if `writable` is true.
        public init(_ name: StaticString = "", writable: Bool = false, reason: StaticString) {}
    }

    /// Lets the host choose a file at run time and grant it to the helper.
    ///
    /// The host calls ``AppExtensionIdentity/granting(file:as:writable:)``, and the helper finds the path with
    /// ``Granted/chosenPath(_:)``. The name follows the same rules as a ``ChosenFolder``'s.
    public struct ChosenFile: Attribute, Statement {
        /// Allows a read-only grant under this name, or also a writable one if `writable` is true.
        public init(_ name: StaticString, writable: Bool = false, reason: StaticString) {}
    }

    /// Gives an ``EnhancedSecurity`` helper a private temporary folder on disk.
    ///
    /// The folder is the helper's `TMPDIR`, `HOME` and working directory. Bulkhead removes it when the helper ends. A
    /// default-level helper has such a folder without this permission.
    public struct TemporaryFolder: Attribute, Statement {
        /// Takes the reason for the permission, which is shown to the user.
        public init(reason: StaticString) {}
    }

    /// Lets the helper load the modules in a folder, as a library does with `dlopen`.
    ///
    /// The helper can also load the libraries that those modules link.
    public struct LoadableModules: Attribute, Statement {
        /// Takes the absolute path of a folder of modules, or of one library.
        ///
        /// A `*` matches any part of a name, such as a version or an architecture: `/usr/lib/*/vips-modules-*`.
        public init(_ path: StaticString, reason: StaticString) {}
    }

    /// Lets the helper read the system's fonts, with fontconfig's settings and cache.
    ///
    /// If the system's cache is missing or stale, fontconfig prints `No writable cache directories`, but still draws
    /// the text.
    public struct Fonts: Attribute, Statement {
        /// Takes the reason for the permission, which is shown to the user.
        public init(reason: StaticString) {}
    }

    /// Lets the helper connect to one Unix stream socket.
    ///
    /// The helper must connect with ``Granted/connect(to:)``. The sandbox still refuses its own `connect` to the
    /// path. If the helper may also write somewhere, the path must contain no symlink, because the helper could have
    /// made that symlink.
    public struct UnixSocket: Attribute, Statement {
        /// Takes the socket's absolute path.
        public init(_ path: StaticString, reason: StaticString) {}
    }

    /// Gives the helper an environment variable, either copied from the host or set to a fixed value.
    public struct EnvironmentVariable: Attribute, Statement {
        /// Passes the host's value of the variable to the helper.
        ///
        /// Bulkhead refuses variables that control the dynamic loader or the launcher, such as `LD_PRELOAD`.
        public init(_ name: StaticString, reason: StaticString) {}

        /// Sets the variable to `value` in the helper, whatever value the host has.
        public init(_ name: StaticString, value: StaticString, reason: StaticString) {}
    }

    /// Lets the helper read a systemd credential with ``Granted/credential(_:)``.
    public struct Credential: Attribute, Statement {
        /// Takes the credential's name.
        public init(_ name: StaticString, reason: StaticString) {}
    }

    /// Lets the helper use TCP and UDP with any machine, including the one that it runs on.
    ///
    /// If the helper only makes HTTP requests to known servers, ``FetchHost`` is a narrower permission.
    public struct Network: Attribute, Statement {
        /// Takes the reason for the permission, which is shown to the user.
        public init(reason: StaticString) {}
    }

    /// Lets the helper make HTTP requests to one host name, on any port, through `BulkheadFetch`.
    public struct FetchHost: Attribute, Statement {
        /// Takes the server's host name, whether plain HTTP is allowed, and any pinned public keys.
        ///
        /// A pin is the SHA-256 digest of a server's public key, in base64. Give either no pins or at least two.
        ///
        /// In the definition of a point that accepts separate extensions, the name `"*"` lets each extension name its
        /// own servers.
        public init(
            _ host: StaticString, allowsPlainHTTP: Bool = false, pins: [StaticString] = [], reason: StaticString
        ) {}
    }

    /// Lets the helper call another of the host's points, with that point's generated client.
    ///
    /// The host starts the second helper, which runs in the sandbox of its own point.
    public struct UsePoint: Attribute, Statement {
        /// Takes the other point's identifier: its bundle identifier, a dot and its name.
        public init(_ identifier: StaticString, reason: StaticString) {}
    }

    /// Discloses that the extension collects a kind of data.
    ///
    /// The disclosure is shown to the user. Bulkhead can't enforce it.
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

        /// Takes one kind of data, and the reason why the extension collects it.
        public init(_ kind: Kind, reason: StaticString) {}
    }

    /// Discloses that a server which the extension contacts tracks the user.
    ///
    /// The disclosure grants no access to that server.
    public struct TrackingHost: Statement {
        /// Takes the server's host name.
        public init(_ host: StaticString) {}
    }
}
