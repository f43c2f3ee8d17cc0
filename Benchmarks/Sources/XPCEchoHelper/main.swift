import Bulkhead
import Dispatch
import EchoAPI

struct Binding {
    @AppExtensionPoint.Bind var point: AppExtensionPoint { AppExtensionPoint.Identifier("Benchmarks.xpc-echo") }
}

_ = try XPCListener(service: "Benchmarks.xpc-echo") { request in request.accept { (small: Small) in small } }
dispatchMain()
