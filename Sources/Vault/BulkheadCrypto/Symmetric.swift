internal import CBulkheadCrypto
internal import FoundationEssentials

/// OpenSSL failed at something that no input should make it fail at, as when memory runs out.
package struct CryptoFailure: LocalizedError, CustomStringConvertible {
    package let description: String

    package var errorDescription: String? { description }

    init(_ call: String) { description = "OpenSSL failed in \(call)" }
}

package func randomBytes(_ count: Int) -> [UInt8] { (0..<count).map { _ in .random(in: 0...255) } }

package func sha256(_ bytes: [UInt8]) throws(CryptoFailure) -> [UInt8] {
    var digest = [UInt8](repeating: 0, count: 32)
    guard EVP_Digest(bytes, bytes.count, &digest, nil, EVP_sha256(), nil) == 1 else { throw CryptoFailure("SHA-256") }
    return digest
}

/// Each part after its length, so that no two lists give the same bytes.
package func framed(_ parts: [[UInt8]]) -> [UInt8] {
    parts.flatMap { part in withUnsafeBytes(of: UInt32(part.count).bigEndian, Array.init) + part }
}

package func framed(_ parts: String...) -> [UInt8] { framed(parts.map { Array($0.utf8) }) }

/// A key of 256 bits, for AES-GCM and for deriving others.
package struct SymmetricKey: Sendable {
    /// What sealing adds: a random nonce before, and a tag after.
    package static let overhead: Int = 12 + 16

    package let bytes: [UInt8]

    package init() { bytes = randomBytes(32) }

    package init?(bytes: [UInt8]) {
        guard bytes.count == 32 else { return nil }
        self.bytes = bytes
    }

    /// scrypt with N = 2^15, r = 8 and p = 1, which takes 32 MiB.
    package init(passphrase: String, salt: [UInt8]) throws(CryptoFailure) {
        var key = [UInt8](repeating: 0, count: 32)
        guard
            EVP_PBE_scrypt(passphrase, passphrase.utf8.count, salt, salt.count, 1 << 15, 8, 1, 64 << 20, &key, 32) == 1
        else {
            throw CryptoFailure("scrypt")
        }
        bytes = key
    }

    /// HMAC-SHA-256.
    package func derive(_ context: [UInt8]) throws(CryptoFailure) -> SymmetricKey {
        var result = [UInt8](repeating: 0, count: 32)
        guard HMAC(EVP_sha256(), bytes, 32, context, context.count, &result, nil) != nil else {
            throw CryptoFailure("HMAC")
        }
        return SymmetricKey(bytes: result)!
    }

    /// It opens only with the same `context`.
    package func seal(_ plain: [UInt8], context: [UInt8]) throws(CryptoFailure) -> [UInt8] {
        let nonce = randomBytes(12)
        var tag = [UInt8](repeating: 0, count: 16)
        guard let sealed = try transform(plain, nonce: nonce, tag: &tag, context: context, isSealing: true) else {
            throw CryptoFailure("AES-GCM")
        }
        return nonce + sealed + tag
    }

    /// Nil if the key or the context is another, or the bytes have been altered.
    package func open(_ sealed: [UInt8], context: [UInt8]) throws(CryptoFailure) -> [UInt8]? {
        guard sealed.count >= Self.overhead else { return nil }
        var tag = Array(sealed.suffix(16))
        return try transform(
            Array(sealed[12..<sealed.count - 16]), nonce: Array(sealed[..<12]), tag: &tag, context: context,
            isSealing: false)
    }

    private func transform(_ input: [UInt8], nonce: [UInt8], tag: inout [UInt8], context: [UInt8], isSealing: Bool)
        throws(CryptoFailure) -> [UInt8]?
    {
        let cipher = EVP_CIPHER_CTX_new()
        defer { EVP_CIPHER_CTX_free(cipher) }
        var (output, rest, count) = (
            [UInt8](repeating: 0, count: input.count), [UInt8](repeating: 0, count: 16), Int32(0)
        )
        guard cipher != nil, let length = Int32(exactly: input.count),
            EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), nil, bytes, nonce, isSealing ? 1 : 0) == 1,
            EVP_CipherUpdate(cipher, nil, &count, context, Int32(context.count)) == 1,
            input.isEmpty || EVP_CipherUpdate(cipher, &output, &count, input, length) == 1,
            isSealing || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, 16, &tag) == 1
        else { throw CryptoFailure("AES-GCM") }
        guard EVP_CipherFinal_ex(cipher, &rest, &count) == 1 else { return nil }
        return !isSealing || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, 16, &tag) == 1 ? output : nil
    }
}
