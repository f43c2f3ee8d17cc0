// Apple's API has overloads that differ only in their closures.
// swift-format-ignore-file: AmbiguousTrailingClosureOverload

public import BulkheadPeers
internal import BulkheadRuntime
public import Dispatch

// Apple's twenty initializers: each target, with each form of handler, with and without a requirement. All of them throw
// XPCRichError if the target can't be reached, and give an active session unless the options say otherwise.

extension XPCSession {
    /// Opens a session with a helper.
    ///
    /// `xpcService` is the helper's bundle identifier, or the identifier of the point that it serves. Bulkhead starts
    /// the helper if it isn't running. The helper runs for as long as you keep the session, and then until it is idle.
    /// The session is active at once, unless `options` contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the helper can't be reached.
    @preconcurrency
    public convenience init(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, nil, nil, cancellationHandler)
    }

    /// Opens a session with a helper, and handles incoming dictionaries.
    ///
    /// `xpcService` is the helper's bundle identifier, or the identifier of the point that it serves. The session is
    /// active at once, unless `options` contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the helper can't be reached.
    @preconcurrency
    public convenience init(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (XPCDictionary) -> XPCDictionary?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, nil, incomingMessageHandler.map(untyped), cancellationHandler)
    }

    /// Opens a session with a helper, and handles incoming messages of one `Decodable` type.
    ///
    /// `xpcService` is the helper's bundle identifier, or the identifier of the point that it serves. The session is
    /// active at once, unless `options` contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the helper can't be reached.
    @preconcurrency
    public convenience init<Message: Decodable>(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (Message) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, nil, incomingMessageHandler.map(decoding), cancellationHandler)
    }

    /// Opens a session with a helper, and handles incoming undecoded messages.
    ///
    /// `xpcService` is the helper's bundle identifier, or the identifier of the point that it serves. The session is
    /// active at once, unless `options` contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the helper can't be reached.
    @preconcurrency
    public convenience init(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (XPCReceivedMessage) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, nil, incomingMessageHandler, cancellationHandler)
    }

    /// Opens a session with a helper that must meet a requirement.
    ///
    /// `xpcService` is the helper's bundle identifier, or the identifier of the point that it serves. The session is
    /// active at once, unless `options` contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the helper can't be reached.
    @preconcurrency
    public convenience init(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement, cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, requirement, nil, cancellationHandler)
    }

    /// Opens a session with a helper that must meet a requirement, and handles incoming dictionaries.
    ///
    /// `xpcService` is the helper's bundle identifier, or the identifier of the point that it serves. The session is
    /// active at once, unless `options` contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the helper can't be reached.
    @preconcurrency
    public convenience init(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement, incomingMessageHandler: (@Sendable (XPCDictionary) -> XPCDictionary?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, requirement, incomingMessageHandler.map(untyped), cancellationHandler)
    }

    /// Opens a session with a helper that must meet a requirement, and handles incoming messages of one `Decodable`
    /// type.
    ///
    /// `xpcService` is the helper's bundle identifier, or the identifier of the point that it serves. The session is
    /// active at once, unless `options` contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the helper can't be reached.
    @preconcurrency
    public convenience init<Message: Decodable>(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement, incomingMessageHandler: (@Sendable (Message) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, requirement, incomingMessageHandler.map(decoding), cancellationHandler)
    }

    /// Opens a session with a helper that must meet a requirement, and handles incoming undecoded messages.
    ///
    /// `xpcService` is the helper's bundle identifier, or the identifier of the point that it serves. The session is
    /// active at once, unless `options` contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the helper can't be reached.
    @preconcurrency
    public convenience init(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement,
        incomingMessageHandler: (@Sendable (XPCReceivedMessage) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, requirement, incomingMessageHandler, cancellationHandler)
    }
}

extension XPCSession {
    /// Opens a session with a named listener.
    ///
    /// `machService` is the name that the ``XPCListener`` was given. The session is active at once, unless `options`
    /// contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the listener can't be reached.
    @preconcurrency
    public convenience init(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, nil, nil, cancellationHandler)
    }

    /// Opens a session with a named listener, and handles incoming dictionaries.
    ///
    /// `machService` is the name that the ``XPCListener`` was given. The session is active at once, unless `options`
    /// contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the listener can't be reached.
    @preconcurrency
    public convenience init(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (XPCDictionary) -> XPCDictionary?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, nil, incomingMessageHandler.map(untyped), cancellationHandler)
    }

    /// Opens a session with a named listener, and handles incoming messages of one `Decodable` type.
    ///
    /// `machService` is the name that the ``XPCListener`` was given. The session is active at once, unless `options`
    /// contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the listener can't be reached.
    @preconcurrency
    public convenience init<Message: Decodable>(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (Message) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, nil, incomingMessageHandler.map(decoding), cancellationHandler)
    }

    /// Opens a session with a named listener, and handles incoming undecoded messages.
    ///
    /// `machService` is the name that the ``XPCListener`` was given. The session is active at once, unless `options`
    /// contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the listener can't be reached.
    @preconcurrency
    public convenience init(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (XPCReceivedMessage) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, nil, incomingMessageHandler, cancellationHandler)
    }

    /// Opens a session with a named listener that must meet a requirement.
    ///
    /// `machService` is the name that the ``XPCListener`` was given. The session is active at once, unless `options`
    /// contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the listener can't be reached.
    @preconcurrency
    public convenience init(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement, cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, requirement, nil, cancellationHandler)
    }

    /// Opens a session with a named listener that must meet a requirement, and handles incoming dictionaries.
    ///
    /// `machService` is the name that the ``XPCListener`` was given. The session is active at once, unless `options`
    /// contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the listener can't be reached.
    @preconcurrency
    public convenience init(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement, incomingMessageHandler: (@Sendable (XPCDictionary) -> XPCDictionary?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, requirement, incomingMessageHandler.map(untyped), cancellationHandler)
    }

    /// Opens a session with a named listener that must meet a requirement, and handles incoming messages of one
    /// `Decodable` type.
    ///
    /// `machService` is the name that the ``XPCListener`` was given. The session is active at once, unless `options`
    /// contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the listener can't be reached.
    @preconcurrency
    public convenience init<Message: Decodable>(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement, incomingMessageHandler: (@Sendable (Message) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, requirement, incomingMessageHandler.map(decoding), cancellationHandler)
    }

    /// Opens a session with a named listener that must meet a requirement, and handles incoming undecoded messages.
    ///
    /// `machService` is the name that the ``XPCListener`` was given. The session is active at once, unless `options`
    /// contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the listener can't be reached.
    @preconcurrency
    public convenience init(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement,
        incomingMessageHandler: (@Sendable (XPCReceivedMessage) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, requirement, incomingMessageHandler, cancellationHandler)
    }
}

extension XPCSession {
    /// Opens a session with an endpoint's listener.
    ///
    /// The session is active at once, unless `options` contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the listener can't be reached.
    @preconcurrency
    public convenience init(
        endpoint: XPCEndpoint, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toEndpoint: endpoint)
        configure(targetQueue, options, nil, nil, cancellationHandler)
    }

    /// Opens a session with an endpoint's listener, and handles incoming dictionaries.
    ///
    /// The session is active at once, unless `options` contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the listener can't be reached.
    @preconcurrency
    public convenience init(
        endpoint: XPCEndpoint, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (XPCDictionary) -> XPCDictionary?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toEndpoint: endpoint)
        configure(targetQueue, options, nil, incomingMessageHandler.map(untyped), cancellationHandler)
    }

    /// Opens a session with an endpoint's listener, and handles incoming messages of one `Decodable` type.
    ///
    /// The session is active at once, unless `options` contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the listener can't be reached.
    @preconcurrency
    public convenience init<Message: Decodable>(
        endpoint: XPCEndpoint, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (Message) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toEndpoint: endpoint)
        configure(targetQueue, options, nil, incomingMessageHandler.map(decoding), cancellationHandler)
    }

    /// Opens a session with an endpoint's listener, and handles incoming undecoded messages.
    ///
    /// The session is active at once, unless `options` contains `.inactive`.
    ///
    /// - Throws: ``XPCRichError`` if the listener can't be reached.
    @preconcurrency
    public convenience init(
        endpoint: XPCEndpoint, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (XPCReceivedMessage) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toEndpoint: endpoint)
        configure(targetQueue, options, nil, incomingMessageHandler, cancellationHandler)
    }
}
