import BulkheadProbeAPI
import BulkheadProbeKit
import Foundation

@main
actor Helper: StandardProbeExtension, ProbeImplementation {
    func resource() -> String? { "from an actor" }

    /// A negative count keeps the actor for ever.
    func bytes(count: Int) -> Data {
        if count < 0 { print("hanging") }
        while count < 0 { sleep(1) }
        return Data(count: count)
    }
}
