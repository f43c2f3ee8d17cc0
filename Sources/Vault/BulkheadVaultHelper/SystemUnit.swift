import BulkheadLaunch
import BulkheadManifest
import BulkheadSystem
import BulkheadVault

/// What a vault that runs as a system unit knows of its users. All of it comes from the unit, and none from the client.
enum SystemUnit {
    /// The user who connected, or nil if this is no system unit.
    ///
    /// The manager asks the kernel who connected, and ends the instance's name with that user's ID. Nothing inside the
    /// unit could ask, because its user namespace shows all other users as one.
    static func client() throws -> UInt32? {
        guard let instance = CurrentProcess.environmentValue(StockHelper.vaultInstanceVariable) else { return nil }
        let parts = instance.split(separator: "-")
        guard parts.count >= 3, let user = parts.last.flatMap({ UInt32($0) }) else {
            throw VaultError(.storage, "systemd doesn't say which user has connected to the vault (\(instance)).")
        }
        return user
    }

    /// Who gets the store that all users had in common. The store itself doesn't say who made it.
    static var commonStoreOwner: UInt32? {
        CurrentProcess.environmentValue(StockHelper.vaultOwnerVariable).flatMap { UInt32($0) }
    }
}
