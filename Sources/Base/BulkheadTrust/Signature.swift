internal import BulkheadManifest
internal import BulkheadSystem
internal import CBulkheadLinux
internal import FoundationEssentials

/// A key's statement of what a program's files hold, kept in a file beside its executable. docs/wire.md has the format.
package struct Signature: Codable, Sendable {
    /// What is added to the executable's name.
    package static let suffix: String = ".signature"
    /// What checking one loads.
    package static let libraryNames: [String] = ["libsodium.so.23", "libsodium.so.26"]
    private static let currentFormat: Int = 1
    private static let largestBytes: Int = Int(bulkhead_largest_signature)

    private let format: Int
    package let key: String
    /// What the signer calls the program.
    package let identifier: String
    package let files: [FileDigest]
    private var signature: String = ""

    package init(of files: [FileDigest], identifier: String, key: SigningKey) throws(TrustError) {
        (format, self.key, self.identifier, self.files) = (Self.currentFormat, try key.publicKey(), identifier, files)
        signature = try Sodium.shared().sign(message, seed: key.seed).hexadecimal
    }

    /// The one beside an executable, if there is one. Its key did make it, but `check` has yet to compare the files.
    package static func beside(_ executable: String) throws(TrustError) -> Signature? {
        let bytes: [UInt8]?
        do { bytes = try Files.contents(of: executable + suffix, limit: largestBytes) } catch {
            throw TrustError("its signature can't be read (\(error))")
        }
        return try bytes.map(verified)
    }

    /// The one that was beside this program when it started.
    static var own: Signature? {
        var count = 0
        guard let start = bulkhead_first_signature(&count) else { return nil }
        return try? verified([UInt8](UnsafeRawBufferPointer(start: start, count: count)))
    }

    private static func verified(_ bytes: [UInt8]) throws(TrustError) -> Signature {
        guard let found = try? JSONDecoder().decode(Signature.self, from: Data(bytes)), found.format == currentFormat,
            found.key.isSigningKey
        else { throw TrustError("its signature is damaged, or from a later Bulkhead") }
        let key = [UInt8](hexadecimal: found.key.dropFirst(SigningKey.publicPrefix.count))
        guard try Sodium.shared().isValid([UInt8](hexadecimal: found.signature), of: found.message, key: key) else {
            throw TrustError("its signature was not made by the key that it names, or has been altered")
        }
        return found
    }

    /// Throws unless these are exactly the files that were signed.
    package func check(_ actual: [FileDigest]) throws(TrustError) {
        guard actual.listing != files.listing else { return }
        func shown(_ file: FileDigest) -> String {
            file.name.hasPrefix("/") ? "its \(file.name.dropFirst())" : "'\(file.name)'"
        }
        let signed = Set(files)
        if let file = actual.first(where: { !signed.contains($0) }) {
            let change = files.contains { $0.name == file.name } ? "altered" : "added"
            throw TrustError("\(shown(file)) has been \(change) since it was signed")
        }
        let gone = signed.subtracting(actual).map(shown).min() ?? "a file"
        throw TrustError("\(gone) has been removed since it was signed")
    }

    private var message: [UInt8] {
        [UInt8]("bulkhead-signature-\(format)\n\([UInt8](identifier.utf8).hexadecimal)\n\(files.listing)".utf8)
    }
}
