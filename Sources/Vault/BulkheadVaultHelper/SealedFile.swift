import BulkheadCrypto
import BulkheadSystem
import BulkheadVault
import FoundationEssentials
import Glibc

/// A protected file: a line that names the format, and then pieces that are each sealed with their number. The last is
/// shorter than the rest, perhaps empty, so a file can't be cut or reordered unseen.
struct SealedFile {
    static let largestRead: Int = 16 << 20
    private static let magic: [UInt8] = Array("bulkhead-file-1\n".utf8)
    private static let pieceBytes: Int = 64 << 10
    private static let sealedBytes: Int = pieceBytes + SymmetricKey.overhead

    private let file: SharedFile
    let size: Int

    /// It takes as long as the source does, so it runs beside the vault's other calls.
    @concurrent
    static func seal(_ source: SharedFile, into destination: SharedFile, key: SymmetricKey) async throws {
        try destination.withDescriptor { output in
            guard try regularSize(of: output) == 0 else {
                throw VaultError(.invalid, "The destination must be an empty file.")
            }
            try writeAll(magic, to: output)
            for index in 0... {
                var (piece, count) = ([UInt8](repeating: 0, count: pieceBytes), 0)
                while count < pieceBytes {
                    let more = try source.withDescriptor { input in
                        try systemCall("read") {
                            piece[count...].withUnsafeMutableBytes { Glibc.read(input, $0.baseAddress, $0.count) }
                        }
                    }
                    if more == 0 { break }
                    count += more
                }
                try writeAll(
                    key.seal(Array(piece.prefix(count)), context: framed("piece", "\(index)")), to: output)
                if count < pieceBytes { break }
            }
            try systemCall("fsync") { fsync(output) }
        }
    }

    private static func regularSize(of descriptor: Int32) throws -> Int {
        let status = try OpenFile(duplicating: descriptor).status()
        guard status.isRegular else { throw VaultError(.invalid, "A protected file must be a regular file.") }
        return status.size
    }

    init(_ file: SharedFile, key: SymmetricKey) throws {
        self.file = file
        let (pieces, rest) = try max(file.withDescriptor(Self.regularSize) - Self.magic.count, 0).quotientAndRemainder(
            dividingBy: Self.sealedBytes)
        size = pieces * Self.pieceBytes + rest - SymmetricKey.overhead
        guard rest >= SymmetricKey.overhead, try bytes(Self.magic.count, at: 0) == Self.magic else {
            throw VaultError(.damaged, "That is not a protected file, or it has been cut short.")
        }
        _ = try piece(pieces, key: key)
    }

    func read(_ count: Int, at offset: Int, key: SymmetricKey) throws -> Data {
        guard (0...Self.largestRead).contains(count), offset >= 0 else {
            throw VaultError(
                .invalid, "A read is of 0 to \(Self.largestRead) bytes, at an offset that is not negative.")
        }
        var result = Data()
        while offset < size, case let position = offset + result.count, position < min(offset + count, size) {
            let part = try piece(position / Self.pieceBytes, key: key).dropFirst(position % Self.pieceBytes).prefix(
                count - result.count)
            guard !part.isEmpty else { throw VaultError(.damaged, "The file has been altered.") }
            result.append(contentsOf: part)
        }
        return result
    }

    private func piece(_ index: Int, key: SymmetricKey) throws -> [UInt8] {
        let sealed = try bytes(Self.sealedBytes, at: Self.magic.count + index * Self.sealedBytes)
        if let plain = try key.open(sealed, context: framed("piece", "\(index)")) { return plain }
        throw VaultError(.damaged, "The file has been altered, or was registered under another name.")
    }

    private func bytes(_ count: Int, at offset: Int) throws -> [UInt8] {
        var bytes = [UInt8](repeating: 0, count: count)
        let length = try file.withDescriptor { descriptor in
            try systemCall("pread") { pread(descriptor, &bytes, count, offset) }
        }
        return Array(bytes.prefix(length))
    }
}
