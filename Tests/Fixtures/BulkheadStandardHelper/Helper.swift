import BulkheadProbeAPI
import BulkheadProbeKit

@main
actor Helper: StandardProbeExtension, ProbeImplementation {
    func resource() -> String? { "from an actor" }
}
