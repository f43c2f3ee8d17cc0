import Bulkhead
import BulkheadFetch
import Foundation
import NotesAPI

struct Handlers: Work, Converter, Player {
    func greeting() async throws -> String {
        "Hello, \(try await OfficeClient.current.userName())"
    }

    func convert(_ input: SharedFile, into output: SharedFile) throws {
        input.withDescriptor { descriptor in print(descriptor) }
    }

    func frames(of video: SharedFile) -> AsyncThrowingStream<Frame, any Error> {
        AsyncThrowingStream(sending: { send in
            while let frame = try nextFrame(in: video) { try await send(frame) }
        })
    }

    func nextFrame(in video: SharedFile) throws -> Frame? { nil }

    func reset() throws {
        try XPCPeerRequirement.isUser(0).checkCaller()
    }
}

func text(of document: SharedFile) async throws -> String {
    try await document.withPath(named: "upload.pdf") { path in
        let result = try await HelperProgram("pdftotext", arguments: [path, "-"]).run().checked()
        return String(decoding: result.standardOutput, as: UTF8.self)
    }
}

func index() async {}

func startIndexing() {
    let activity = HelperActivity(reason: "indexing")
    Task.detached {
        defer { activity.end() }
        await index()
    }
}

func scan() throws {
    let scanner = try Granted.connect(to: "/run/clamav/clamd.ctl")
    scanner.close()
}

protocol Screen: RemoteObject {
    func drawNextFrame() async throws
}

protocol Cinema {
    func player(drawingIn canvas: ReusableBuffer) async throws -> any Screen
}

func watch(width: Int, height: Int, client: some Cinema) async throws {
    let canvas = try ReusableBuffer(count: width * height * 4)
    let player = try await client.player(drawingIn: canvas)
    try await player.drawNextFrame()
    let pixels = try canvas.read(0..<canvas.count)
    print(pixels.count)
}

func draw(width: Int, height: Int, render: (UnsafeMutableRawBufferPointer) -> Void) throws {
    let pixels = try SharedBuffer(count: width * height * 4) { bytes in render(bytes) }
    pixels.withUnsafeBytes { print($0.count) }
}

func fetch(url: String, data: Data) async throws {
    let response = try await FetchClient().get("https://api.example.org/words/bulkhead")
    let posted = try await FetchClient().response(to: FetchRequest(url, method: "POST", body: data))
    print(response, posted)
}

func warn(count: Int, name: String, user: String) {
    let log = HelperLogger(category: "parser")
    log.warning("Skipped \(count, privacy: .public) rows of \(name) for \(user, privacy: .private(mask: .hash))")
}

func findWords() -> String? {
    let path = Granted.chosenPath("words")
    return path
}
