import Bulkhead
import BulkheadManifest
import BulkheadProbeAPI
import BulkheadSystem
import Foundation
import Testing

extension SharedFile {
    var text: String {
        withDescriptor { descriptor in
            var bytes = [UInt8](repeating: 0, count: 64)
            let count = pread(descriptor, &bytes, 64, 0)
            return String(decoding: bytes.prefix(max(count, 0)), as: UTF8.self)
        }
    }

    /// Of a pipe's reading end: whether every copy of the other has been closed.
    var hasHungUp: Bool {
        withDescriptor { descriptor in
            var entry = pollfd(fd: descriptor, events: 0, revents: 0)
            return poll(&entry, 1, 0) == 1
        }
    }
}

@Suite(.timeLimit(.minutes(5))) struct SharedValueTests {
    let work = makeWork()
    let scratch: Scratch
    let path: String

    init() throws {
        scratch = try Scratch()
        path = scratch.path + "/file"
        try "secret".write(toFile: path, atomically: false, encoding: .utf8)
    }

    @Test(arguments: [0, 1 << 20])
    func filesAndBuffersCrossAnywhereInAValue(padding: Int) async throws {
        var parcel = Parcel()
        parcel.files = ["a": [nil, try SharedFile(reading: path)], "b": []]
        parcel.buffers = [try SharedBuffer(copying: Data("abc".utf8)), try SharedBuffer(count: 0) { _ in }]
        parcel.padding = Data(count: padding)
        let calls = (0..<50).map { [parcel] _ in Task { try await work.echo(parcel) } }
        for call in calls {
            let echoed = try await call.value
            #expect(echoed.files["a"]?.map { $0?.text } == [nil, "secret"])
            #expect(echoed.buffers == parcel.buffers && Data(echoed.buffers[0]) == Data("abc".utf8))
        }
    }

    @Test func aFileCrossesInsideAnError() async throws {
        let error = try await #require(throws: FileError.self) { try await work.throwFile(SharedFile(reading: path)) }
        #expect(error.file.text == "secret")
    }

    @Test func aFileHasOnlyTheAccessThatItWasOpenedWith() async throws {
        let unconfined = makeWork(at: .unconfined)
        #expect(try await work.use(SharedFile(reading: path), by: .read) == 0)
        #expect(try await work.use(SharedFile(reading: path), by: .write) == EBADF)
        for use in [FileUse.reopenForWriting, .changeMode, .truncate] {
            #expect(try await work.use(SharedFile(reading: path), by: use) != 0)
            #expect(try SharedFile(reading: path).text == "secret")
            #expect(try await unconfined.use(SharedFile(reading: path), by: use) == 0)
        }
        #expect(try await work.use(SharedFile(writing: path), by: .reopenForReading) == EACCES)
        #expect(try await work.use(SharedFile(writing: path), by: .read) == EBADF)
        #expect(try await work.use(SharedFile(writing: path), by: .write) == 0)
        #expect(try SharedFile(reading: path).text == "!")
    }

    @Test func aPipeOrAMemfdCannotBeReopenedInTheOtherDirection() async throws {
        let first = try SharedFile.pipe()
        #expect(try await work.use(first.reading, by: .reopenForWriting) == EACCES)
        #expect(try await work.use(first.reading, by: .reopenForReading) == 0)
        let second = try SharedFile.pipe()
        #expect(try await work.use(second.writing, by: .reopenForReading) == EACCES)
        #expect(try await work.use(second.writing, by: .reopenForWriting) == 0)
        extendLifetime((first, second))

        let memory = try Descriptor(memoryFileNamed: "test")
        #expect(try await work.use(SharedFile(duplicating: memory.number), by: .reopenForWriting) == 0)
        #expect(
            try await work.use(SharedFile(reading: "/proc/self/fd/\(memory.number)"), by: .reopenForWriting) == EACCES)
    }

    @Test func anEnhancedHelperCannotRunWhatItCanWrite() async throws {
        let memory = try Descriptor(memoryFileNamed: "test")
        #expect(try await work.use(SharedFile(duplicating: memory.number), by: .mapAsCode) == EPERM)
        #expect(try await makeWork(at: .standard).use(SharedFile(duplicating: memory.number), by: .mapAsCode) == 0)
    }

    @Test func aFileClosesItselfOnBothSides() async throws {
        var writing: SharedFile?
        let reading: SharedFile
        (reading, writing) = try SharedFile.pipe()
        #expect(try await work.use(writing!, by: .write) == 0)
        #expect(!reading.hasHungUp)
        writing = nil
        try await eventually { reading.hasHungUp }

        let before = try await work.openDescriptorCount()
        for _ in 0..<200 { _ = try await work.use(SharedFile(reading: path), by: .read) }
        try await eventually { try await work.openDescriptorCount() == before }
    }

    @Test func whatCannotBeSharedSaysWhy() async throws {
        let missing = try await failure { try SharedFile(reading: "/no/such\u{1B}") }
        #expect(missing.message == "Can't open '/no/such\\u{1b}': No such file or directory.")
        #expect(missing.code == .systemFailure && (missing.cause as? POSIXError)?.code == .ENOENT)
        #expect(try await failure { try SharedFile(reading: "/tmp") }.message.contains("Is a directory"))
        #expect(try await failure { try SharedFile(duplicating: -1) }.message.contains("Bad file descriptor"))
        #expect(try await failure { try SharedBuffer(count: -1) { _ in } }.message.contains("-1 bytes"))
        #expect(throws: ProbeError.Detail()) { try SharedBuffer(count: 1) { _ in throw ProbeError.Detail() } }

        let file = try SharedFile(reading: path)
        file.close()
        #expect(try await failure { try await work.use(file, by: .read) }.message.contains("has been closed"))
    }

    @Test func anotherCoderRefusesThem() throws {
        for value: any Encodable in [try SharedFile(reading: path), try SharedBuffer(count: 1) { _ in }] {
            let error = try #require(throws: EncodingError.self) { try JSONEncoder().encode(value) }
            #expect("\(error)".contains("can only be sent in a Bulkhead message"))
        }
        for type: any Decodable.Type in [SharedFile.self, SharedBuffer.self, XPCEndpoint.self] {
            let error = try #require(throws: DecodingError.self) {
                try JSONDecoder().decode(type, from: Data("0".utf8))
            }
            #expect("\(error)".contains("can only arrive in a Bulkhead message"))
        }
    }

    @Test(arguments: [false, true])
    func aReusableBufferIsFilledAgainAndAgainByOneProcess(isLimited: Bool) async throws {
        let (work, buffer) = (isLimited ? makeWork(at: .tight) : work, try ReusableBuffer(count: 3 << 20))
        let fill = try await work.filler(of: buffer)
        try await fill(1)
        let first = try buffer.read(0..<buffer.count)
        try await fill(2)
        #expect(try first == Data(repeating: 1, count: 3 << 20) && buffer.read(5..<7) == Data([2, 2]))
        #expect(try await failure { try buffer.read(1..<buffer.count + 1) }.code == .misuse)
        #expect(try await failure { try await work.filler(of: buffer) }.message.contains("only once"))
    }

    @Test func neitherKindOfBufferPassesForTheOther() throws {
        func cross<Value: Decodable>(_ value: some Encodable, as type: Value.Type) throws -> Value {
            try BodyDecoder.decode(type, from: BodyEncoder.encode(value, limits: .init()), limits: .init())
        }
        let received = try cross(ReusableBuffer(count: 1), as: ReusableBuffer.self)
        #expect(received.count == 1)
        #expect(throws: EncodingError.self) { try cross(received, as: ReusableBuffer.self) }
        #expect(throws: DecodingError.self) { try cross(ReusableBuffer(count: 1), as: SharedBuffer.self) }
        #expect(throws: DecodingError.self) { try cross(SharedBuffer(count: 1) { _ in }, as: ReusableBuffer.self) }
    }

    @Test func aBufferIsBoundByItsOwnLimitAndNotTheMessages() async throws {
        let result = try await makeWork(at: .tight).inverted(SharedBuffer(count: 20 << 20) { $0[8192] = 0x0F })
        #expect(result.count == 20 << 20 && result[0] == 0xFF && result[8192] == 0xF0)

        let narrow = makeWork(at: .narrow)
        var parcel = Parcel()
        parcel.buffers = Array(repeating: try SharedBuffer(count: 512 << 10) { _ in }, count: 2)
        #expect(try await narrow.echo(parcel).buffers.count == 2)
        parcel.buffers.append(try SharedBuffer(count: 1) { _ in })
        #expect(try await failure { try await narrow.echo(parcel) }.message.contains("buffers are over the limit"))
    }

    @Test(arguments: [(1, 1024), (16, 16)])
    func buffersCountTowardsTheirMakersMemoryLimit(count: Int, mebibytes: Int) async throws {
        let tight = makeWork(at: .tight)
        let error = try await failure { try await tight.untouchedBuffers(count: count, mebibytes: mebibytes) }
        #expect(error.code == .remote && error.message.contains("MemoryLimit"), "\(error)")
        #expect(try await tight.untouchedBuffers(count: 2, mebibytes: 16).map(\.count) == [16 << 20, 16 << 20])
    }

    @Test func descriptorsHaveALimitAndAWindow() async throws {
        let narrow = makeWork(at: .narrow)
        var parcel = Parcel()
        parcel.files = ["": Array(repeating: try SharedFile(reading: path), count: 4)]
        let calls = (0..<20).map { [parcel] _ in Task { try await narrow.echo(parcel) } }
        for call in calls { #expect(try await call.value.files[""]?.count == 4) }
        parcel.files["more"] = [try SharedFile(reading: path)]
        let error = try await failure { try await narrow.echo(parcel) }
        #expect(error.code == .messageTooLarge && error.message.contains("more than 4 files") && !error.mayHaveRun)
    }

    @Test func aFullTableFailsOnlyTheCall() async throws {
        let lines = try await runHost("work", "receive-with-full-table")
        #expect(lines.first?.contains("too many files open") == true && lines.last == "64 true", "\(lines)")
    }

    @Test func aSenderWaitsWhenItsUserHasTooManyDescriptorsInFlight() async throws {
        // Without these, root has no such limit.
        let drop = geteuid() == 0 ? ["setpriv", "--bounding-set=-sys_resource,-sys_admin"] : []
        let host = try Program(drop + [probeHost, "work", "stall-with-files"])
        #expect(try await host.finish() == 0)
        #expect(host.lines == ["200 true"])
    }
}
