internal import CBulkheadCrypto

/// ECDSA with SHA-256. Keys and signatures are DER, and a public key is a SubjectPublicKeyInfo.
package enum P256 {
    package static func generate() throws(CryptoFailure) -> (private: [UInt8], public: [UInt8]) {
        let key = bulkhead_p256_generate()
        defer { EVP_PKEY_free(key) }
        func encoded(by write: (OpaquePointer?, UnsafeMutablePointer<UnsafeMutablePointer<UInt8>?>?) -> Int32)
            -> [UInt8]
        {
            var bytes: UnsafeMutablePointer<UInt8>?
            let count = key == nil ? 0 : Int(max(write(key, &bytes), 0))
            defer { CRYPTO_clear_free(bytes, count, nil, 0) }
            return Array(UnsafeBufferPointer(start: bytes, count: count))
        }
        let pair = (encoded(by: i2d_PrivateKey), encoded(by: i2d_PUBKEY))
        guard !pair.0.isEmpty, !pair.1.isEmpty else { throw CryptoFailure("making a key") }
        return pair
    }

    package static func sign(_ message: [UInt8], privateKey: [UInt8]) throws(CryptoFailure) -> [UInt8] {
        let (key, context) = (decoded(privateKey, by: d2i_AutoPrivateKey), EVP_MD_CTX_new())
        defer {
            EVP_MD_CTX_free(context)
            EVP_PKEY_free(key)
        }
        var (signature, count) = ([UInt8](repeating: 0, count: 80), 80)
        guard key != nil, context != nil, EVP_DigestSignInit(context, nil, EVP_sha256(), nil, key) == 1,
            EVP_DigestSign(context, &signature, &count, message, message.count) == 1
        else { throw CryptoFailure("signing") }
        return Array(signature.prefix(count))
    }

    /// False for a key of any other kind, too.
    package static func isValid(_ signature: [UInt8], of message: [UInt8], publicKey: [UInt8]) -> Bool {
        let (key, context) = (decoded(publicKey, by: d2i_PUBKEY), EVP_MD_CTX_new())
        defer {
            EVP_MD_CTX_free(context)
            EVP_PKEY_free(key)
        }
        var curve = [UInt8](repeating: 0, count: 32)
        return key != nil && context != nil && EVP_PKEY_get_group_name(key, &curve, 32, nil) == 1
            && curve.starts(with: "prime256v1\0".utf8)
            && EVP_DigestVerifyInit(context, nil, EVP_sha256(), nil, key) == 1
            && EVP_DigestVerify(context, signature, signature.count, message, message.count) == 1
    }

    private static func decoded(
        _ der: [UInt8],
        by read: (UnsafeMutablePointer<OpaquePointer?>?, UnsafeMutablePointer<UnsafePointer<UInt8>?>?, Int) ->
            OpaquePointer?
    ) -> OpaquePointer? {
        der.withUnsafeBufferPointer { bytes in
            var cursor = bytes.baseAddress
            return bytes.isEmpty ? nil : read(nil, &cursor, bytes.count)
        }
    }
}
