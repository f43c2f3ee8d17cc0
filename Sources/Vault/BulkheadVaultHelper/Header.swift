import BulkheadCrypto
import BulkheadLaunch
import BulkheadVault
import FoundationEssentials

/// The keys that items are sealed under.
struct ClassKeys {
    var whenUnlocked: SymmetricKey?
    var afterFirstUnlock: SymmetricKey?

    static func random() -> ClassKeys { ClassKeys(whenUnlocked: SymmetricKey(), afterFirstUnlock: SymmetricKey()) }

    func key(for protection: VaultItem.Options.Protection) throws -> SymmetricKey {
        if let key = protection == .afterFirstUnlock ? afterFirstUnlock : whenUnlocked { return key }
        throw VaultError(.locked, "The vault is locked. The app has to unlock it.")
    }
}

/// What unlocks a store: its class keys, sealed under the device's key and any passphrase.
struct Header: Codable {
    enum DeviceSource: String, Codable {
        case credential, file
    }

    /// When the store was made, in nanoseconds since 1970, and the removal stamps that there were then.
    struct Origin: Codable {
        private let time: Int64
        private let removals: [String]

        init(removals: [RemovalStamp]) {
            (time, self.removals) = (Int64(Date().timeIntervalSince1970 * 1e9), removals.map(\.contents))
        }

        /// Both must hold: a clock can be wrong, and an old stamp can come into view.
        func precedes(_ stamp: RemovalStamp) -> Bool { stamp.time > time && !removals.contains(stamp.contents) }
    }

    /// New with each set of class keys.
    let salt: Data
    let deviceSource: DeviceSource
    /// Tells a wrong device key from a wrong passphrase.
    private let deviceCheck: Data
    let hasPassphrase: Bool
    private var keys: Data = Data()
    var origin: Origin

    init(
        keys: ClassKeys, app: String, device: SymmetricKey, source: DeviceSource, passphrase: String?,
        origin: Origin
    ) throws {
        guard passphrase != "" else { throw VaultError(.invalid, "A passphrase can't be empty. Give nil for none.") }
        (salt, deviceSource, hasPassphrase, self.origin) = (
            Data(randomBytes(16)), source, passphrase != nil, origin
        )
        deviceCheck = Data(try device.derive(framed("check", app)).bytes)
        let plain = try keys.key(for: .whenUnlocked).bytes + keys.key(for: .afterFirstUnlock).bytes
        self.keys = Data(
            try wrappingKey(device: device, passphrase: passphrase).seal(plain, context: framed("keys", app)))
    }

    func isBound(to device: SymmetricKey, app: String) throws -> Bool {
        try Array(deviceCheck) == device.derive(framed("check", app)).bytes
    }

    func classKeys(app: String, device: SymmetricKey, passphrase: String?) throws -> ClassKeys {
        guard hasPassphrase == (passphrase != nil) else {
            throw VaultError(
                .wrongPassphrase,
                hasPassphrase ? "The vault needs its passphrase." : "The vault has no passphrase. `rekey` sets one.")
        }
        guard
            let plain = try wrappingKey(device: device, passphrase: passphrase).open(
                Array(keys), context: framed("keys", app))
        else {
            throw hasPassphrase
                ? VaultError(.wrongPassphrase, "That is not the vault's passphrase.")
                : VaultError(damaged: "its keys don't open")
        }
        return ClassKeys(
            whenUnlocked: SymmetricKey(bytes: Array(plain.prefix(32))),
            afterFirstUnlock: SymmetricKey(bytes: Array(plain.suffix(32))))
    }

    private func wrappingKey(device: SymmetricKey, passphrase: String?) throws -> SymmetricKey {
        let stretched = try passphrase.map { try SymmetricKey(passphrase: $0, salt: Array(salt)).bytes } ?? []
        return try device.derive(framed([Array("wrap".utf8), Array(salt), stretched]))
    }
}
