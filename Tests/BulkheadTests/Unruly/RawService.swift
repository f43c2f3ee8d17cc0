import Bulkhead
import BulkheadProbeAPI
import BulkheadRuntime
import BulkheadSystem
import Foundation
import Testing

/// A real helper whose socket a test holds. Its limits are `mebibytes` a message, and 256 calls or twice that a window.
func start(_ name: String, asService: Bool, mebibytes: Int = 1) throws -> (program: Program, peer: RawPeer) {
    // Its peak would otherwise count what each of the allocator's arenas keeps of memory that has been freed.
    let environment = [
        "BULKHEAD_LIMITS": "\(mebibytes << 20),128,256,\(mebibytes << 21)", "MALLOC_MMAP_THRESHOLD_": "131072",
    ]
    let program = try Program(
        ["/bin/sh", "-c", #"exec "$0" 3<&0 </dev/null"#, products.appending(path: name).path],
        environment: environment.merging(
            asService ? ["BULKHEAD_SERVICE_IDLE_MS": "600000", "BULKHEAD_SERVICE_STUCK_MS": "600000"] : [:]
        ) { $1 })
    return (program, RawPeer(try program.inputSocket()))
}

/// The service's other host must carry on, and it must stay small.
func withService(
    mebibytes: Int = 1, sourceLocation: SourceLocation = #_sourceLocation, _ misbehave: (RawPeer) async throws -> Void
) async throws {
    try await withServiceAndBystander(mebibytes: mebibytes, sourceLocation: sourceLocation) { host, _ in
        try await misbehave(host)
    }
}

func withServiceAndBystander(
    mebibytes: Int = 1, sourceLocation: SourceLocation = #_sourceLocation,
    _ misbehave: (RawPeer, RawPeer) async throws -> Void
) async throws {
    let (service, supervisor) = try start("BulkheadWorkHelper", asService: true, mebibytes: mebibytes)
    func connect() throws -> RawPeer {
        var ends = try DescriptorPair.sockets()
        try supervisor.socket.send("c", attaching: [ends.numbers.second])
        let host = RawPeer(Socket(ends.takeFirst()))
        try host.greet()
        return host
    }
    defer { supervisor.socket.shutDown() }
    let (bystander, host) = (try connect(), try connect())
    try bystander.call("processID()", .empty)
    #expect(try await bystander.answer() == "ok", sourceLocation: sourceLocation)
    let before = ownStatus("VmHWM", of: "\(service.id)")
    try await misbehave(host, bystander)
    try bystander.call("processID()", .empty, id: 1_000_000)
    #expect(try await bystander.answer() == "ok", "\(service.errors)", sourceLocation: sourceLocation)
    #expect((ownStatus("VmHWM", of: "\(service.id)") - before) >> 10 < 64, sourceLocation: sourceLocation)
}
