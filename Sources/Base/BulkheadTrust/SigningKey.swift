internal import BulkheadSystem
internal import FoundationEssentials

/// A private Ed25519 key. Its file is PKCS #8 in PEM, as `openssl genpkey -algorithm ed25519` writes.
package struct SigningKey {
    static let publicPrefix: String = "ed25519:"
    /// All of the DER that comes before the seed (RFC 8410).
    private static let header: [UInt8] = [UInt8](hexadecimal: "302e020100300506032b657004220420")

    let seed: [UInt8]

    /// A new one, from the system's generator.
    package init() { seed = (0..<32).map { _ in .random(in: 0...255) } }

    package init(file bytes: [UInt8]) throws(TrustError) {
        let lines = String(decoding: bytes, as: UTF8.self).split(whereSeparator: \.isNewline)
        let body = lines.drop { !$0.contains("BEGIN PRIVATE KEY") }.dropFirst().prefix { !$0.contains("-----") }
        guard let der = Data(base64Encoded: body.joined().filter { !$0.isWhitespace }), der.starts(with: Self.header),
            der.count == Self.header.count + 32
        else { throw TrustError("it is not an unencrypted Ed25519 private key in PEM. `bulkhead keygen` makes one") }
        seed = Array(der.suffix(32))
    }

    package var file: String {
        let body = Data(Self.header + seed).base64EncodedString()
        return ["BEGIN", "END"].map { "-----\($0) PRIVATE KEY-----\n" }.joined(separator: body + "\n")
    }

    package func publicKey() throws(TrustError) -> String {
        Self.publicPrefix + (try Sodium.shared().keyPair(seed: seed).public.hexadecimal)
    }
}
