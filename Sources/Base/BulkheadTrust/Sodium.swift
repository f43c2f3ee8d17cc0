internal import Glibc

/// Why something can't be signed, or can't be trusted.
package struct TrustError: Error, CustomStringConvertible {
    /// It completes "… because".
    package let description: String

    package init(_ description: String) { self.description = description }
}

/// Ed25519 and BLAKE2b-256 from libsodium. It is loaded on first use, so that programs which check no signature neither
/// need it nor pay for it at each start.
struct Sodium: Sendable {
    private typealias Input = UnsafeRawPointer?
    private typealias Output = UnsafeMutableRawPointer?

    private static let loaded: Result<Sodium, TrustError> = Result { () throws(TrustError) in try Sodium() }

    private let seedKeyPair: @convention(c) (Output, Output, Input) -> Int32
    private let signDetached: @convention(c) (Output, Output, Input, UInt64, Input) -> Int32
    private let verifyDetached: @convention(c) (Input, Input, UInt64, Input) -> Int32
    private let stateBytes: @convention(c) () -> Int
    private let hashBegin: @convention(c) (Output, Input, Int, Int) -> Int32
    private let hashAdd: @convention(c) (Output, Input, UInt64) -> Int32
    private let hashEnd: @convention(c) (Output, Output, Int) -> Int32

    static func shared() throws(TrustError) -> Sodium { try loaded.get() }

    private init() throws(TrustError) {
        let missing = TrustError(
            "libsodium can't be loaded. Install libsodium23 (Debian, Ubuntu) or libsodium (Fedora, Arch)")
        guard let library = Signature.libraryNames.lazy.compactMap({ dlopen($0, RTLD_NOW) }).first else {
            throw missing
        }
        func function<Function>(_ name: String) throws(TrustError) -> Function {
            guard let address = dlsym(library, name) else { throw missing }
            // The library is never closed, so the address stays good.
            return unsafeBitCast(address, to: Function.self)
        }
        let start: @convention(c) () -> Int32 = try function("sodium_init")
        guard start() >= 0 else { throw missing }
        seedKeyPair = try function("crypto_sign_ed25519_seed_keypair")
        signDetached = try function("crypto_sign_ed25519_detached")
        verifyDetached = try function("crypto_sign_ed25519_verify_detached")
        stateBytes = try function("crypto_generichash_statebytes")
        hashBegin = try function("crypto_generichash_init")
        hashAdd = try function("crypto_generichash_update")
        hashEnd = try function("crypto_generichash_final")
    }

    func keyPair(seed: [UInt8]) -> (public: [UInt8], secret: [UInt8]) {
        precondition(seed.count == 32)
        var (open, secret) = ([UInt8](repeating: 0, count: 32), [UInt8](repeating: 0, count: 64))
        _ = seedKeyPair(&open, &secret, seed)
        return (open, secret)
    }

    func sign(_ message: [UInt8], seed: [UInt8]) -> [UInt8] {
        var signature = [UInt8](repeating: 0, count: 64)
        _ = signDetached(&signature, nil, message, UInt64(message.count), keyPair(seed: seed).secret)
        return signature
    }

    func isValid(_ signature: [UInt8], of message: [UInt8], key: [UInt8]) -> Bool {
        signature.count == 64 && key.count == 32 && verifyDetached(signature, message, UInt64(message.count), key) == 0
    }

    /// Hashes what `next` returns, until that is empty.
    func digest<Failure>(_ next: () throws(Failure) -> [UInt8]) throws(Failure) -> [UInt8] {
        let state = UnsafeMutableRawPointer.allocate(byteCount: stateBytes(), alignment: 64)
        defer { state.deallocate() }
        var result = [UInt8](repeating: 0, count: 32)
        _ = hashBegin(state, nil, 0, 32)
        while case let bytes = try next(), !bytes.isEmpty { _ = hashAdd(state, bytes, UInt64(bytes.count)) }
        _ = hashEnd(state, &result, 32)
        return result
    }
}

extension [UInt8] {
    /// Empty if the text is not pairs of hexadecimal digits.
    init(hexadecimal text: some StringProtocol) {
        let digits = text.compactMap { $0.isASCII ? $0.hexDigitValue : nil }
        let isWhole = digits.count == text.count && digits.count % 2 == 0
        let count: Int = isWhole ? digits.count / 2 : 0
        self = (0..<count).map { (index: Int) -> UInt8 in
            let high: Int = digits[2 * index] << 4
            return UInt8(high | digits[2 * index + 1])
        }
    }
}
