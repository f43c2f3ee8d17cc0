// Apple's API has overloads that differ only in their closures.
// swift-format-ignore-file: AmbiguousTrailingClosureOverload

public import BulkheadPeers
internal import BulkheadRuntime
public import Dispatch

// Apple's twenty initializers: each target, with each form of handler, with and without a requirement. All of them throw
// XPCRichError if the target can't be reached, and give an active session unless the options say otherwise.

extension XPCSession {
    /// A session with the helper that has this bundle identifier, or that serves the point with this identifier.
    @preconcurrency
    public convenience init(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, nil, nil, cancellationHandler)
    }

    /// The same, with a handler for dictionaries.
    @preconcurrency
    public convenience init(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (XPCDictionary) -> XPCDictionary?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, nil, incomingMessageHandler.map(untyped), cancellationHandler)
    }

    /// The same, with a handler for one type of message.
    @preconcurrency
    public convenience init<Message: Decodable>(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (Message) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, nil, incomingMessageHandler.map(decoding), cancellationHandler)
    }

    /// The same, with a handler for undecoded messages.
    @preconcurrency
    public convenience init(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (XPCReceivedMessage) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, nil, incomingMessageHandler, cancellationHandler)
    }

    /// The same, with a requirement.
    @preconcurrency
    public convenience init(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement, cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, requirement, nil, cancellationHandler)
    }

    /// The same, with a requirement and a handler for dictionaries.
    @preconcurrency
    public convenience init(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement, incomingMessageHandler: (@Sendable (XPCDictionary) -> XPCDictionary?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, requirement, incomingMessageHandler.map(untyped), cancellationHandler)
    }

    /// The same, with a requirement and a handler for one type of message.
    @preconcurrency
    public convenience init<Message: Decodable>(
        xpcService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement, incomingMessageHandler: (@Sendable (Message) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toHelper: xpcService)
        configure(targetQueue, options, requirement, incomingMessageHandler.map(decoding), cancellationHandler)
    }

    /// The same, with a requirement and a handler for undecoded messages.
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
    /// A session with the listener of this name.
    @preconcurrency
    public convenience init(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, nil, nil, cancellationHandler)
    }

    /// The same, with a handler for dictionaries.
    @preconcurrency
    public convenience init(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (XPCDictionary) -> XPCDictionary?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, nil, incomingMessageHandler.map(untyped), cancellationHandler)
    }

    /// The same, with a handler for one type of message.
    @preconcurrency
    public convenience init<Message: Decodable>(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (Message) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, nil, incomingMessageHandler.map(decoding), cancellationHandler)
    }

    /// The same, with a handler for undecoded messages.
    @preconcurrency
    public convenience init(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (XPCReceivedMessage) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, nil, incomingMessageHandler, cancellationHandler)
    }

    /// The same, with a requirement.
    @preconcurrency
    public convenience init(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement, cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, requirement, nil, cancellationHandler)
    }

    /// The same, with a requirement and a handler for dictionaries.
    @preconcurrency
    public convenience init(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement, incomingMessageHandler: (@Sendable (XPCDictionary) -> XPCDictionary?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, requirement, incomingMessageHandler.map(untyped), cancellationHandler)
    }

    /// The same, with a requirement and a handler for one type of message.
    @preconcurrency
    public convenience init<Message: Decodable>(
        machService: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement, incomingMessageHandler: (@Sendable (Message) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toService: machService, options: options)
        configure(targetQueue, options, requirement, incomingMessageHandler.map(decoding), cancellationHandler)
    }

    /// The same, with a requirement and a handler for undecoded messages.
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
    /// A session with the endpoint's listener.
    @preconcurrency
    public convenience init(
        endpoint: XPCEndpoint, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toEndpoint: endpoint)
        configure(targetQueue, options, nil, nil, cancellationHandler)
    }

    /// The same, with a handler for dictionaries.
    @preconcurrency
    public convenience init(
        endpoint: XPCEndpoint, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (XPCDictionary) -> XPCDictionary?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toEndpoint: endpoint)
        configure(targetQueue, options, nil, incomingMessageHandler.map(untyped), cancellationHandler)
    }

    /// The same, with a handler for one type of message.
    @preconcurrency
    public convenience init<Message: Decodable>(
        endpoint: XPCEndpoint, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingMessageHandler: (@Sendable (Message) -> (any Encodable)?)? = nil,
        cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
    ) throws {
        try self.init(toEndpoint: endpoint)
        configure(targetQueue, options, nil, incomingMessageHandler.map(decoding), cancellationHandler)
    }

    /// The same, with a handler for undecoded messages.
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
