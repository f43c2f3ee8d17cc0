// Apple's names that mean nothing on Linux. Declaring them lets the compiler say why, and what to write instead.
// swift-format-ignore-file: TypeNamesShouldBeCapitalized

@available(*, unavailable, message: "Linux has no libxpc; use XPCValue, XPCDictionary or a Codable type")
public typealias xpc_object_t = XPCValue

@available(*, unavailable, message: "Linux has no libxpc; switch over the cases of XPCValue")
public typealias xpc_type_t = XPCValue

@available(*, unavailable, message: "Linux has no libxpc; use XPCEndpoint")
public typealias xpc_endpoint_t = XPCEndpoint

@available(
    *, unavailable, message: "NSXPCConnection needs Objective-C; use XPCSession, or Interface(…) for typed calls"
)
public typealias NSXPCConnection = XPCSession

extension XPCPeerRequirement {
    @available(*, unavailable, message: "Linux programs have no entitlements; use isSameUser() or isUser(_:)")
    public static func hasEntitlement(_ entitlement: String) -> XPCPeerRequirement { fatalError() }

    @available(*, unavailable, message: "Linux programs have no entitlements; use isSameUser() or isUser(_:)")
    public static func entitlement(_ entitlement: String, matches value: some Hashable) -> XPCPeerRequirement {
        fatalError()
    }

    @available(*, unavailable, message: "Linux has no platform code; isUser(0) accepts only root's processes")
    public static func isPlatformCode(andMatchesSigningIdentifier: String? = nil) -> XPCPeerRequirement { fatalError() }

    @available(*, unavailable, message: "Linux has no code requirements; use isSameUser() or isUser(_:)")
    public init(lightweightCodeRequirements dictionary: XPCDictionary) { fatalError() }
}

extension XPCDictionary {
    @available(*, unavailable, message: "Linux has no libxpc; use the subscripts, or forEach")
    public func withUnsafeUnderlyingDictionary<R>(_ closure: (XPCValue) throws -> R) rethrows -> R { fatalError() }
}

extension XPCArray {
    @available(*, unavailable, message: "Linux has no libxpc; use the subscripts, or forEach")
    public func withUnsafeUnderlyingArray<R>(_ closure: (XPCValue) throws -> R) rethrows -> R { fatalError() }
}
