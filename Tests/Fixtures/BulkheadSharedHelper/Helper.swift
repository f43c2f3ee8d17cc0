import BulkheadProbeAPI
import BulkheadProbeKit

@main
struct Helper: SharedProbeExtension, ProbeImplementation {}
