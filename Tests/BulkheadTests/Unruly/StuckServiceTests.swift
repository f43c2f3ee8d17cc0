import Bulkhead
import BulkheadProbeAPI
import BulkheadRuntime
import BulkheadSystem
import Foundation
import Testing

/// The tests act for the supervisor and the hosts of a shared service that is an actor.
@Suite(.timeLimit(.minutes(5))) struct StuckServiceTests {
    private func connect(through supervisor: RawPeer) throws -> RawPeer {
        var ends = try DescriptorPair.sockets()
        try supervisor.socket.send("c", attaching: [ends.numbers.second])
        let host = RawPeer(Socket(ends.takeFirst()))
        try host.greet()
        return host
    }

    @Test func aCancelledHandlerThatHoldsUpOtherCallsEndsTheService() async throws {
        let (service, supervisor) = try start("BulkheadStandardHelper", asService: true)
        let (host, bystander) = (try connect(through: supervisor), try connect(through: supervisor))
        try host.call("bytes(count:)", body(-1))
        try await eventually { service.lines == ["hanging"] }
        try await host.write(.cancel(1, 1))
        try bystander.call("processID()", .empty)
        try await eventually { !isRunning(service.id) }
        #expect(try await bystander.answer().contains("a cancelled call went on running"))
        #expect(try await service.finish() == 1)
    }

    @Test func oneThatHoldsUpNobodyDoesNot() async throws {
        let (service, supervisor) = try start("BulkheadStandardHelper", asService: true)
        defer { kill(service.id, SIGKILL) }
        let (host, bystander) = (try connect(through: supervisor), try connect(through: supervisor))
        try host.call("wait(_:as:until:)", body(all: [WaitStyle.suspending, "slow", Goal.never]))
        try await bystander.waitForCount(of: "slow", toReach: 1)
        try await host.write(.cancel(1, 1))
        for _ in 1...12 {
            try await Task.sleep(for: .seconds(1))
            try await bystander.waitForCount(of: "slow", toReach: 1)
        }
    }
}
