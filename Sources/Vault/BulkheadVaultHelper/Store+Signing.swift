import BulkheadCrypto
import BulkheadVault
import FoundationEssentials

extension ItemContents {
    static let attempts: Int = 5

    /// A new key, and its public half.
    static func key(passphrase: String?) throws -> (ItemContents, publicKey: Data) {
        guard passphrase != "" else { throw VaultError(.invalid, "A passphrase can't be empty. Give nil for none.") }
        let (pair, salt) = (try P256.generate(), randomBytes(16))
        let sealed = try passphrase.map {
            try SymmetricKey(passphrase: $0, salt: salt).seal(pair.private, context: framed("key"))
        }
        return (
            ItemContents(value: Data(sealed ?? pair.private), salt: sealed.map { _ in Data(salt) }), Data(pair.public)
        )
    }
}

extension Store {
    func sign(_ message: Data, with original: VaultItem, passphrase: String?) throws -> Data {
        var item = original
        let keys = try availableKeys()
        let contents = try contents(of: item, keys: keys)
        guard let left = item.attemptsLeft, let salt = contents.salt else {
            guard passphrase == nil else {
                throw VaultError(.invalid, "The key \(item.name.debugDescription) was registered with no passphrase.")
            }
            return Data(try P256.sign(Array(message), privateKey: Array(contents.value)))
        }
        let lockedOut = VaultError(
            .lockedOut,
            "The key \(item.name.debugDescription) has had too many wrong passphrases, and has been destroyed. "
                + "Call deleteLockedOut, and have the app register another.")
        guard left > 0 else { throw lockedOut }
        guard let passphrase else {
            throw VaultError(.wrongPassphrase, "The key \(item.name.debugDescription) needs its passphrase.")
        }
        let privateKey = try SymmetricKey(passphrase: passphrase, salt: Array(salt)).open(
            Array(contents.value), context: framed("key"))
        // Right or wrong, the count is written before the caller learns which. So neither killing the vault nor filling the
        // disk gives a free guess, and neither can turn a right one into a wrong one.
        item.attemptsLeft = privateKey == nil ? left - 1 : ItemContents.attempts
        try save(item, item.isLockedOut ? ItemContents(value: Data(), salt: salt) : contents, keys: keys)
        guard let privateKey else {
            throw item.isLockedOut
                ? lockedOut
                : VaultError(.wrongPassphrase, "That is not the key's passphrase. Attempts left: \(left - 1).")
        }
        return Data(try P256.sign(Array(message), privateKey: privateKey))
    }

    /// The counter is on the disk before the assertion leaves, so none is ever used twice.
    func assert(challenge: Data, request: Data, with item: VaultItem, by caller: Assertion.Caller) throws -> Assertion {
        let keys = try availableKeys()
        var contents = try contents(of: item, keys: keys)
        contents.counter += 1
        try save(item, contents, keys: keys)
        var assertion = Assertion(
            app: app, caller: caller, challenge: challenge, requestHash: Data(try sha256(Array(request))),
            counter: contents.counter)
        assertion.signature = Data(try P256.sign(framed(assertion.signedParts), privateKey: Array(contents.value)))
        return assertion
    }
}
