import BulkheadProbeAPI
import BulkheadProbeKit
import Foundation

@main
struct Helper: ProbeExtension, ProbeImplementation {
    func resource() throws -> String? {
        try Bundle.module.url(forResource: "greeting", withExtension: "txt").map {
            try String(contentsOf: $0, encoding: .utf8)
        }
    }
}
