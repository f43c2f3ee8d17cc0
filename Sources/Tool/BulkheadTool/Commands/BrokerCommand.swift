internal import Bulkhead
internal import BulkheadSystem
internal import CBulkheadSystemd

enum BrokerCommand: Command {
    static let help: Help = Help(
        name: "broker", summary: "Start other points' helpers for a shared service; its units run this",
        usage: "--point POINT EXECUTABLE",
        details: "It serves one run of the service, whose request comes on the socket that systemd has passed.",
        options: ["--point POINT": "The point that the service is for"], operands: 1...1,
        examples: ["--point org.example.notes.index NotesIndexer"])

    static func run(_ arguments: Arguments) async throws -> Int32 {
        guard sd_listen_fds(1) == 1 else { throw UsageError("This is for systemd to run, with a socket.") }
        // It is taken first, so that a failure doesn't leave it there to start this again.
        let requests = Socket(Descriptor(owning: SD_LISTEN_FDS_START))
        var (letter, channel): (UInt8, OpenFile?) = (0, nil)
        _ = try requests.receive(byte: &letter, attached: &channel)
        guard let channel else { return 0 }
        let service = try ChosenHelper(for: arguments.required("--point"), of: Executable(arguments.operands[0]))
        try await service.identity.broker(on: channel, at: service.point, for: service.executable.standIn)
        return 0
    }
}
