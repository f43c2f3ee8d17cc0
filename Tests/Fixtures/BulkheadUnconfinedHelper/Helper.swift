import BulkheadProbeAPI
import BulkheadProbeKit
import Foundation

@main
final class Helper: UnconfinedProbeExtension, ProbeImplementation {
    init() async throws {
        await Task.yield()
        if getenv("PROBE_FAILS_TO_START") != nil { throw ProbeError.refused(reason: "no start today") }
    }

    @MainActor func resource() -> String? { "from the main actor" }
}
