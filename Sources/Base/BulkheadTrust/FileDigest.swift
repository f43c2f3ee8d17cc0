package import BulkheadSystem

/// What one of a program's files holds.
package struct FileDigest: Codable, Hashable, Sendable {
    /// The names of the executable and its sidecar manifest, which can be renamed. Others are relative to their folder.
    package static let executable: String = "/executable"
    package static let sidecar: String = "/manifest"

    private static let known: FileMemo<String> = FileMemo()
    private static let largestBytes: Int = 4 << 30

    package let name: String
    package let size: Int
    /// BLAKE2b-256 in hexadecimal, as from `b2sum -l 256`.
    package let digest: String

    package static func digest(ofFile path: String) throws -> String {
        let file = try Descriptor(reading: path)
        return try FileDigest(name: path, of: file, status: file.status()).digest
    }

    /// `status` is what the file must be, before and after it is read.
    package init(name: String, of file: borrowing Descriptor, status: FileStatus) throws {
        guard status.isRegular, status.size <= Self.largestBytes else {
            throw TrustError("'\(name)' is not a regular file of at most 4 GiB")
        }
        (self.name, size) = (name, status.size)
        digest = try Self.known.value(for: status) {
            var offset = 0
            let digest = try Sodium.shared().digest {
                let bytes = try file.read(min(256 << 10, status.size - offset), at: offset)
                offset += bytes.count
                return bytes
            }
            guard try file.status() == status else { throw TrustError("'\(name)' changed while it was being read") }
            return digest.hexadecimal
        }
    }
}

extension [FileDigest] {
    /// A line for each. The names are in hexadecimal, so that none can pass for two.
    var listing: String {
        map { "\($0.digest) \($0.size) \([UInt8]($0.name.utf8).hexadecimal)\n" }.sorted().joined()
    }

    /// One digest for them all.
    package func digest() throws(TrustError) -> String {
        var rest = [UInt8](listing.utf8)
        return try Sodium.shared().digest { exchange(&rest, with: []) }.hexadecimal
    }
}
