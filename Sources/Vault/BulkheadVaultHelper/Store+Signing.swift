import BulkheadCrypto
import BulkheadVault
import FoundationEssentials

extension ItemContents {
    static let attempts: Int = 5

    /// For an extension, or with nil for the app.
    func attemptsLeft(of item: VaultItem, for extensionName: String?) -> Int? {
        guard let extensionName, item.attemptsLeft != nil, !item.isLockedOut else { return item.attemptsLeft }
        return Self.attempts - (wrongGuesses?[extensionName] ?? 0)
    }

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
    /// Only the app's wrong passphrases destroy a key. `extensionName` is nil for the app.
    func sign(_ message: Data, with original: VaultItem, passphrase: String?, by extensionName: String?) throws -> Data
    {
        var item = original
        let keys = try availableKeys()
        var contents = try contents(of: item, keys: keys)
        guard let left = contents.attemptsLeft(of: item, for: extensionName), let salt = contents.salt else {
            guard passphrase == nil else {
                throw VaultError(.invalid, "The key \(item.name.debugDescription) was registered with no passphrase.")
            }
            return Data(try P256.sign(Array(message), privateKey: Array(contents.value)))
        }
        guard left > 0 else { throw lockedOut(item) }
        guard let passphrase else {
            throw VaultError(.wrongPassphrase, "The key \(item.name.debugDescription) needs its passphrase.")
        }
        let privateKey = try SymmetricKey(passphrase: passphrase, salt: Array(salt)).open(
            Array(contents.value), context: framed("key"))
        // Right or wrong, the count is written before the caller learns which. So neither killing the vault nor filling the
        // disk gives a free guess, and neither can turn a right one into a wrong one.
        if privateKey != nil { item.attemptsLeft = ItemContents.attempts }
        if let extensionName {
            var guesses = contents.wrongGuesses ?? [:]
            guesses[extensionName] = privateKey == nil ? ItemContents.attempts - left + 1 : nil
            contents.wrongGuesses = guesses
        } else if privateKey == nil {
            item.attemptsLeft = left - 1
        } else {
            contents.wrongGuesses = nil
        }
        try save(item, item.isLockedOut ? ItemContents(value: Data(), salt: salt) : contents, keys: keys)
        guard let privateKey else {
            throw left == 1
                ? lockedOut(item)
                : VaultError(.wrongPassphrase, "That is not the key's passphrase. Attempts left: \(left - 1).")
        }
        return Data(try P256.sign(Array(message), privateKey: privateKey))
    }

    private func lockedOut(_ item: VaultItem) -> VaultError {
        let outcome =
            item.isLockedOut
            ? ", and has been destroyed. Call deleteLockedOut, and have the app register another."
            : " from this extension, which can't use it until the app has signed with it."
        return VaultError(
            .lockedOut, "The key \(item.name.debugDescription) has had too many wrong passphrases\(outcome)")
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
