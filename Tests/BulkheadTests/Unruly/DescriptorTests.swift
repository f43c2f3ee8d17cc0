import Bulkhead
import BulkheadManifest
import BulkheadProbeAPI
import BulkheadProbeKit
import BulkheadRuntime
import BulkheadSystem
import Foundation
import Synchronization
import Testing

/// A host's end of a connection to a `Worker` that is served in this process.
private final class ServedPeer: RawPeer, @unchecked Sendable {
    let worker: Worker
    private let reasons: Reasons

    private final class Reasons: Sendable {
        let text = Mutex<String?>(nil)
    }

    init() throws {
        let (worker, reasons) = (Worker(), Reasons())
        (self.worker, self.reasons) = (worker, reasons)
        var ends = try DescriptorPair.sockets()
        let offers = SessionOffers(limits: Limits(), loop: try EventLoop.shared()) {
            $0.accept { _ in WorkPeerHandler(worker) }
        }
        _ = try offers.connect(Socket(ends.takeSecond())) { reason in reasons.text.withLock { $0 = reason.message } }
        super.init(Socket(ends.takeFirst()))
        try greet()
    }

    override func ending() async throws -> String {
        try await eventually { reasons.text.withLock { $0 != nil } }
        return reasons.text.withLock { $0! }
    }
}

/// What a peer can do with descriptors and shared memory, seen from inside its receiver.
@Suite(.timeLimit(.minutes(5))) struct DescriptorTests {
    /// Runs `misbehave` with copies of a pipe's writing end, and then sees that the receiver has closed them all.
    private func expectingNoLeak(_ misbehave: (ServedPeer, OpenFile) async throws -> Void) async throws {
        let peer = try ServedPeer()
        let (reading, writing) = try SharedFile.pipe()
        try await misbehave(peer, writing.withDescriptor { try OpenFile(duplicating: $0) })
        writing.close()
        try await eventually { reading.hasHungUp }
        extendLifetime(peer)
    }

    @Test func aCountedDescriptorThatAValueRefersToIsAccepted() async throws {
        try await expectingNoLeak { peer, file in
            var values: [any Encodable] = []
            values.append(Forged(file: file, role: .file))
            values.append(FileUse.write)
            try peer.call("use(_:by:)", body(all: values))
            #expect(try await peer.answer() == "ok")
        }
    }

    @Test(arguments: [
        (0, 1, "no frame counts"), (0, 253, "no frame counts"), (1, 2, "counts 1 descriptors, and 2 came"),
        (2, 1, "counts 2 descriptors, and 1 came"), (1, 0, "counts 1 descriptors, and 0 came"),
        (65, 65, "the limit is 64"),
    ])
    func descriptorsThatAreMiscountedOrTooManyEndTheConnection(counted: Int, sent: Int, reason: String) async throws {
        try await expectingNoLeak { peer, file in
            try peer.call("increment(_:)", body("a"), counting: counted, attaching: Array(repeating: file, count: sent))
            #expect(try await peer.ending().contains(reason))
        }
    }

    @Test(arguments: ["increment(_:)", "processID()"])
    func aDescriptorThatNoValueRefersToFailsTheCall(method: String) async throws {
        try await expectingNoLeak { peer, file in
            try peer.call(method, body("a"), counting: 1, attaching: [file])
            #expect(try await peer.answer().contains("none of its values refers to"))
            #expect(peer.worker.counts["a"] == 0)
        }
    }

    @Test func aValueThatRefersToNoDescriptorFailsTheCall() async throws {
        try await expectingNoLeak { peer, file in
            try peer.call("throwFile(_:)", body(Forged(file: file, role: .file)), counting: 0, attaching: [])
            #expect(try await peer.answer().contains("refers to nothing"))
        }
    }

    @Test func aFloodOfDescriptorsBeyondTheWindowEndsTheConnection() async throws {
        try await expectingNoLeak { peer, file in
            var values: [any Encodable] = []
            values.append(true)
            values.append(Array(repeating: Forged(file: file, role: .file), count: 60))
            let body = try body(all: values)
            for id in 1...5 as ClosedRange<CallID> { try peer.call("hold(heedingCancellation:)", body, id: id) }
            #expect(try await peer.ending().contains("256 descriptors"))
        }
    }

    @Test func aBufferMustBeSealedAndWithinTheLimit() async throws {
        func answer(size: Int, seals: Int32) async throws -> String {
            let file = OpenFile(try Descriptor(memoryFileNamed: "test"))
            pwrite(file.number, "x", 1, size - 1)
            try #require(fcntl(file.number, 1033, seals) == 0)  // F_ADD_SEALS
            let peer = try ServedPeer()
            try peer.call("inverted(_:)", body(Forged(file: file, role: .buffer)))
            return try await peer.answer()
        }
        let (shrink, grow, write, futureWrite): (Int32, Int32, Int32, Int32) = (2, 4, 8, 16)
        #expect(try await answer(size: 10, seals: shrink | grow | write) == "ok")
        for seals in [0, grow | write, shrink | write, shrink | grow, shrink | grow | futureWrite] {
            #expect(try await answer(size: 10, seals: seals).contains("must be a memfd that is sealed"))
        }
        #expect(try await answer(size: 1 << 40, seals: shrink | grow | write).contains("over the limit"))
        try await expectingNoLeak { peer, pipe in
            try peer.call("inverted(_:)", body(Forged(file: pipe, role: .buffer)))
            #expect(try await peer.answer().contains("must be a memfd that is sealed"))
        }
    }

    @Test func mailboxesComeOnlyOnce() async throws {
        let peer = try ServedPeer()
        let file = try #require(Mailboxes.makeFile())
        for _ in 1...2 { try? peer.send(Frame(.mailboxes), counting: 1, attaching: [file]) }
        #expect(try await peer.ending().contains("mailboxes, which were not wanted"))
    }

    @Test(.enabled(if: CurrentProcess.mayPoll, "mailboxes need polling"))
    func aCallAndItsReplyPassThroughMailboxesAlone() async throws {
        let (peer, file) = (try ServedPeer(), try #require(Mailboxes.makeFile()))
        let boxes = try #require(Mailboxes(mapping: file, isMaker: true))
        try peer.send(Frame(.mailboxes), counting: 1, attaching: [file])
        try peer.call("increment(_:)", body("by socket"))
        #expect(try await peer.answer() == "ok")

        boxes.noteRead(socketBytes: peer.bytesRead)
        boxes.open()
        // The box is filled by hand, since it is open only for microseconds. Any byte on the socket has it emptied.
        let call = RawPeer.bytes(of: Frame(.call(1, 2, CallHeader(method: "increment(_:)")), body: try body("by box")))
        try #require(pwrite(file.number, call, call.count, 128) == call.count)
        try await Task.sleep(for: .milliseconds(10))
        try #require(pwrite(file.number, [2, UInt32(call.count)], 8, 0) == 8)
        try peer.send(Frame(.cancel(1, 1)))
        try await eventually("a reply in the mailbox") { boxes.look() == .full }

        var space = [UInt8](repeating: 0, count: Mailboxes.capacity)
        let count = space.withUnsafeMutableBytes { boxes.take(into: $0, stayingOpen: false) }
        #expect(Array(space.prefix(count)) == RawPeer.bytes(of: Frame(.reply(1, 2))))
        #expect(peer.worker.counts["by box"] == 1)
        var (byte, attached): (UInt8, OpenFile?) = (0, nil)
        #expect(try peer.socket.receive(byte: &byte, attached: &attached) == .nothingYet)
    }

    @Test(.enabled(if: CurrentProcess.mayPoll, "mailboxes need polling"))
    func whatIsNotMailboxesIsClosedAndTheSocketServes() async throws {
        try await expectingNoLeak { peer, pipe in
            try peer.send(Frame(.mailboxes), counting: 1, attaching: [pipe])
            try peer.call("increment(_:)", body("a"))
            #expect(try await peer.answer() == "ok")
        }
    }

    @Test(.enabled(if: CurrentProcess.mayPoll, "mailboxes need polling"))
    func nonsenseInAMailboxEndsOnlyItsConnection() async throws {
        let (peer, other) = (try ServedPeer(), try ServedPeer())
        let file = try #require(Mailboxes.makeFile())
        try peer.send(Frame(.mailboxes), counting: 1, attaching: [file])
        try peer.call("increment(_:)", body("a"))
        #expect(try await peer.answer() == "ok")
        // It is full, and every count is as large as can be.
        let nonsense: [UInt8] = [2, 0, 0, 0] + Array(repeating: 0xFF, count: 16380)
        try #require(pwrite(file.number, nonsense, nonsense.count, 0) == nonsense.count)
        try? peer.call("increment(_:)", body("a"), id: 2)
        #expect(try await peer.ending().contains("envelope"))
        try other.call("increment(_:)", body("a"))
        #expect(try await other.answer() == "ok")
    }

    @Test func aFolderIsNotAFile() async throws {
        let peer = try ServedPeer()
        try peer.call("throwFile(_:)", body(Forged(file: OpenFile(path: "/", flags: O_RDONLY), role: .file)))
        #expect(try await peer.answer().contains("must be a file, a pipe or a socket"))
    }

    @Test func itemsBeyondTheCreditOrOfNoStreamEndTheConnection() async throws {
        let id = StreamID(session: 1, call: 1, isOfReply: false)
        let stranger = try ServedPeer()
        try stranger.send(Frame(.item(id), body: body(1)))
        #expect(try await stranger.ending().contains("a stream that is not open"))

        let eager = try ServedPeer()
        var values: [any Encodable] = []
        values.append(true)
        values.append(BulkheadStub.Stream<Int>(Flow<Int> { _ in }, writing: { try $0.append($1) }))
        try eager.call("hold(heedingCancellation:)", body(all: values))
        try eager.send(Frame(.item(id), body: body(1)))
        #expect(try await eager.ending().contains("than it had credit for"))
    }

    @Test func aPeerThatGrantsAllAndReadsNothingStallsTheProducer() async throws {
        let peer = try ServedPeer()
        var values: [any Encodable] = []
        values.append(10_000)
        values.append(100_000)
        try peer.call("chunks(count:bytes:)", body(all: values))
        #expect(try await peer.answer() == "ok")
        try peer.send(Frame(.credit(StreamID(session: 1, call: 1, isOfReply: true), Credit(items: .max, bytes: .max))))
        try await eventually { peer.worker.counts["produced"] > 10 }
        try await Task.sleep(for: .milliseconds(200))
        #expect(peer.worker.counts["produced"] < 100)
    }

    @Test func aSocketThatIsSlowToCloseHoldsUpNeitherCallsNorOtherDescriptors() async throws {
        let listener = socket(AF_INET, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0)
        defer { close(listener) }
        var address = sockaddr_in()
        (address.sin_family, address.sin_addr.s_addr) = (sa_family_t(AF_INET), INADDR_LOOPBACK.bigEndian)
        var lingering: OpenFile? = OpenFile(
            owning: socket(AF_INET, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0))
        try withUnsafeMutableBytes(of: &address) { raw in
            let (address, size) = (raw.baseAddress!.assumingMemoryBound(to: sockaddr.self), socklen_t(raw.count))
            var length = size
            try #require(bind(listener, address, size) == 0 && listen(listener, 1) == 0)
            try #require(getsockname(listener, address, &length) == 0 && connect(lingering!.number, address, size) == 0)
        }
        let filler = [UInt8](repeating: 0, count: 1 << 16)
        while Glibc.send(lingering!.number, filler, filler.count, Int32(MSG_DONTWAIT)) > 0 {}
        var wait = linger(l_onoff: 1, l_linger: 600)
        setsockopt(lingering!.number, SOL_SOCKET, SO_LINGER, &wait, socklen_t(MemoryLayout<linger>.size))

        // The handler keeps the descriptors until this side has closed its own, so the receiver's close is the last.
        let peer = try ServedPeer()
        var ends = try DescriptorPair.sockets()
        let near = Socket(ends.takeFirst())
        do {
            var values: [any Encodable] = []
            values.append(true)
            values.append([lingering!, OpenFile(ends.takeSecond())].map { Forged(file: $0, role: .file) })
            try peer.call("hold(heedingCancellation:)", body(all: values))
        }
        lingering = nil
        peer.worker.counts.add("go")
        #expect(try await peer.answer() == "ok")
        try peer.call("processID()", .empty, id: 2)
        #expect(try await peer.answer() == "ok")
        var (byte, attached): (UInt8, OpenFile?) = (0, nil)
        try await eventually { try near.receive(byte: &byte, attached: &attached) == .end }
    }
}
