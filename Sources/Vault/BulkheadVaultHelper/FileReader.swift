import BulkheadCrypto
import BulkheadVault
import FoundationEssentials
import Synchronization

/// A protected file that the helper's client holds. It closes when the client releases it.
final class FileReader: RemoteFile {
    private static let living: Atomic<Int> = Atomic(0)

    static var count: Int { living.load(ordering: .relaxed) }

    private let file: SealedFile
    private let key: @Sendable () async throws -> SymmetricKey

    /// `key` is asked at each read, and throws if the file may not be read then.
    init(_ file: SealedFile, key: @escaping @Sendable () async throws -> SymmetricKey) {
        self.file = file
        self.key = key
        Self.living.add(1, ordering: .relaxed)
    }

    deinit { Self.living.subtract(1, ordering: .relaxed) }

    func read(count: Int, offset: Int) async throws -> Data { try file.read(count, at: offset, key: await key()) }
}
