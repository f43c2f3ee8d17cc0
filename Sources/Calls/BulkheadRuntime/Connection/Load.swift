internal import BulkheadManifest

/// How much of a window some calls take up. Both ends of a session judge by the same rule.
struct Load {
    private(set) var calls: Int = 0
    private(set) var bytes: Int = 0
    private(set) var descriptors: Int = 0

    init(calls: Int = 0) { self.calls = calls }

    /// One call's.
    init(_ body: Bytes) { (calls, bytes, descriptors) = (1, body.count, body.descriptorCount) }

    /// One call alone always fits. A nested call may also draw on a reserve, which holds at least one of any size.
    func allows(_ call: Load, in window: Limits, isNested: Bool) -> Bool {
        let reserve = isNested ? (Limits.nestedReserve, window.messageBytes, window.descriptors) : (0, 0, 0)
        return calls == 0
            || (calls - reserve.0 < window.windowCalls && bytes + call.bytes - reserve.1 <= window.windowBytes
                && descriptors + call.descriptors - reserve.2 <= window.windowDescriptors)
    }

    /// Whether the calls of all of a connection's sessions may come to this. One session alone never gets so far.
    func fitsConnection(_ window: Limits) -> Bool {
        bytes / Limits.windowsOfCalls <= max(window.windowBytes, window.messageBytes)
            && descriptors / Limits.windowsOfCalls <= max(window.windowDescriptors, window.descriptors)
    }

    static func += (total: inout Load, more: Load) {
        (total.calls, total.bytes) = (total.calls + more.calls, total.bytes + more.bytes)
        total.descriptors += more.descriptors
    }

    static func -= (total: inout Load, less: Load) {
        (total.calls, total.bytes) = (total.calls - less.calls, total.bytes - less.bytes)
        total.descriptors -= less.descriptors
    }
}
