import BulkheadFetch
import EchoAPI
import FeatureAPI
import FoundationEssentials
import Measuring

@main
struct FeatureHelper: FeaturesExtension {
    func mirror(records: [Record]) -> [Record] { records }

    func reject(_ records: [Record]) throws { throw Rejection(records) }

    func pieces(count: Int, bytes: Int) -> AsyncThrowingStream<Data, any Error> {
        let piece = Data(repeating: 1, count: bytes)
        return AsyncThrowingStream(sending: { send in for _ in 0..<count { try await send(piece) } })
    }

    func take(_ pieces: AsyncThrowingStream<Data, any Error>) async throws -> Int {
        try await pieces.reduce(0) { $0 + $1.count }
    }

    func read(_ file: SharedFile) -> Int { file.withDescriptor { drain($0) } }

    func readByPath(_ file: SharedFile) throws -> Int {
        try file.withPath(named: "input.bin") { drain(path: $0) }
    }

    func output(bytes: Int) async throws -> Int {
        try await HelperProgram("head", arguments: ["-c", "\(bytes)", "/dev/zero"]).run().checked().standardOutput.count
    }

    func fetch(_ url: String) async throws -> Int { try await FetchClient().get(url).body.count }
}
