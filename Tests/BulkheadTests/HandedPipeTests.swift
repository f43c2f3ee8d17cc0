import Bulkhead
import BulkheadProbeAPI
import BulkheadWorkshopAPI
import Foundation
import Testing

/// A pipe that other programs use too, as a host's standard input and output are.
private final class OrdinaryPipe: Sendable {
    let reading: SharedFile
    let writing: SharedFile

    init() throws {
        let ends = try SharedFile.pipe()
        reading = try ends.reading.withDescriptor(SharedFile.init(duplicating:))
        writing = try ends.writing.withDescriptor(SharedFile.init(duplicating:))
    }

    var mode: mode_t {
        var status = stat()
        _ = reading.withDescriptor { fstat($0, &status) }
        return status.st_mode & 0o777
    }

    func put(_ text: String) { _ = writing.withDescriptor { write($0, text, text.utf8.count) } }

    /// What it holds now, without waiting.
    func take(_ most: Int = 1 << 20) -> String {
        reading.withDescriptor { descriptor in
            var (entry, bytes) = (
                pollfd(fd: descriptor, events: Int16(POLLIN), revents: 0), [UInt8](repeating: 0, count: most)
            )
            let count = poll(&entry, 1, 0) == 1 ? read(descriptor, &bytes, most) : 0
            return String(decoding: bytes.prefix(count), as: UTF8.self)
        }
    }
}

@Suite(.timeLimit(.minutes(5))) struct HandedPipeTests {
    let work = makeWork()
    let workshop = WorkshopClient()

    @Test func itKeepsItsModeAndStillHasOneDirection() async throws {
        let pipe = try OrdinaryPipe()
        #expect(try await work.use(pipe.reading, by: .reopenForWriting) == EACCES)
        #expect(try await work.use(pipe.reading, by: .reopenForReading) == 0)
        #expect(try await work.use(pipe.writing, by: .reopenForReading) == EACCES)
        #expect(try await work.use(pipe.writing, by: .reopenForWriting) == 0)
        #expect(pipe.mode == 0o600)
    }

    /// Root ignores a pipe's mode unless it gives up that right.
    @Test(arguments: [
        #"{ until [ -e "$2" ]; do sleep 0.05; done; echo late >/dev/stdout; } | "#
            + #"{ "$0" call BulkheadWorkHelper use '["/dev/stdin", "reopenForReading"]'; touch "$2"; cat; }"#,
        #"{ "$0" call "$1" shell '["echo late >$1", [{"write": "/dev/stdout"}], "a"]'; touch "$2"; } | "#
            + #"{ until [ -e "$2" ]; do sleep 0.05; done; cat /dev/stdin; }"#,
    ])
    func theProgramAtTheOtherEndCanStillOpenIt(script: String) async throws {
        let scratch = try Scratch()
        let drop = geteuid() == 0 ? ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] : []
        let tool = products.appending(path: "bulkhead").path
        let shell = try Program(
            drop + ["/bin/sh", "-c", script, tool, "BulkheadWorkshopHelper", scratch.path + "/done"])
        #expect(try await shell.finish() == 0)
        #expect(shell.lines.contains("late"), "\(shell.errors)")
    }

    @Test func theToolsReplyComesAfterWhatTheHelperWrote() async throws {
        let script =
            #""$0" call BulkheadWorkshopHelper shell '["seq 50000 >$1", [{"write": "/dev/stdout"}], "a"]' | "#
            + "while read -r line; do echo $line; done"
        let shell = try Program("/bin/sh", "-c", script, products.appending(path: "bulkhead").path)
        #expect(try await shell.finish() == 0)
        let lines = shell.lines
        #expect(lines.starts(with: (1...50000).map(String.init) + ["{"]), "\(lines.suffix(9))")
    }

    @Test func onlyWhatTheHelperReadsIsTaken() async throws {
        let pipe = try OrdinaryPipe()
        pipe.put("one\ntwo\nthree\nfour\n")
        let readLine = Job("sh", "-c", "read line; echo $line") { $0.file = pipe.reading }
        #expect(try await workshop.run(Job("true") { $0.file = pipe.reading }).status == 0)
        #expect(try await workshop.run(readLine).output == "one\n")
        #expect(pipe.take(4) == "two\n")
        #expect(try await workshop.run(readLine).output == "three\n")
        #expect(pipe.take() == "four\n")
    }

    @Test func readersShareALongInputAndSeeItsEnd() async throws {
        let pipe = try OrdinaryPipe()
        Thread.detachNewThread {
            pipe.put(String(repeating: "x", count: 3_000_000))
            pipe.writing.close()
        }
        let calls = (0..<3).map { _ in Task { try await workshop.run(Job("wc", "-c") { $0.file = pipe.reading }) } }
        var total = 0
        for call in calls { total += try await Int(call.value.output.dropLast()) ?? 0 }
        #expect(total == 3_000_000)
    }

    @Test func whatTheHelperWroteIsThereWhenTheCallReturns() async throws {
        let pipe = try OrdinaryPipe()
        for _ in 0..<100 {
            #expect(try await work.use(pipe.writing, by: .write) == 0)
            pipe.put(".")
        }
        #expect(pipe.take() == String(repeating: "!.", count: 100))
        pipe.writing.close()
        try await eventually { pipe.reading.hasHungUp }
    }

    @Test func whatAStreamsProducerWroteIsThereWhenItEnds() async throws {
        let pipe = try OrdinaryPipe()
        let count = Int(pipe.writing.withDescriptor { fcntl($0, 1032) }) + 100  // F_GETPIPE_SZ
        let stream = try await workshop.spill(count, into: pipe.writing)
        let loop = Task {
            for try await _ in stream {}
            Thread.detachNewThread { pipe.put(".") }
        }
        try await Task.sleep(for: .milliseconds(300))
        var text = ""
        try await eventually {
            text += pipe.take(4096)
            return text.count > count
        }
        try await loop.value
        #expect(text.last == ".")
    }

    @Test func aLongOutputArrivesWholeAndInOrder() async throws {
        let pipe = try OrdinaryPipe()
        let call = Task {
            defer { pipe.writing.close() }
            return try await workshop.shell(#"seq 200000 >"$1""#, pipe.writing)
        }
        var text = ""
        try await eventually {
            let hasEnded = pipe.reading.hasHungUp
            text += pipe.take()
            return hasEnded
        }
        #expect(try await call.value.status == 0)
        #expect(text == (1...200_000).map { "\($0)\n" }.joined())
    }

    @Test func aPipeThatNobodyEmptiesTimesTheCallOut() async throws {
        let pipe = try OrdinaryPipe()
        let capacity = pipe.writing.withDescriptor { fcntl($0, 1032) }  // F_GETPIPE_SZ
        pipe.put(String(repeating: "x", count: Int(capacity)))
        let error = try await failure { try await work.with(timeout: .seconds(1)).use(pipe.writing, by: .write) }
        #expect(error.code == .timedOut)
    }

    @Test func aReaderThatHasGoneIsAnError() async throws {
        let pipe = try OrdinaryPipe()
        pipe.reading.close()
        let error = try await failure { try await workshop.shell(#"seq 200000 >"$1""#, pipe.writing) }
        #expect(error.message.contains("Broken pipe"))
    }
}
