import Bulkhead
import CMagic
import ForkAPI

@main
struct MagicFork: SnifferExtension {
    private struct Failure: Error {}

    private nonisolated(unsafe) static let magic: magic_t = magic_open(0)

    static func prepareProcess() throws {
        guard magic_load(magic, "/usr/lib/file/magic.mgc") == 0 else { throw Failure() }
        // libmagic compiles its patterns when it first needs them.
        let sample = "Some text.\n"
        guard magic_buffer(magic, sample, sample.utf8.count) != nil else { throw Failure() }
    }

    func describe(_ file: SharedFile) throws -> String {
        guard let text = file.withDescriptor({ magic_descriptor(Self.magic, $0) }) else { throw Failure() }
        return String(cString: text)
    }
}
