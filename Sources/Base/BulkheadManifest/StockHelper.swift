/// A helper that ships with Bulkhead, and that other helpers reach through a permission of its own. This table is all that
/// launching and the broker know of them.
package struct StockHelper: Sendable {
    package let point: String
    package let permission: Permission.Kind
    /// As a definition spells it.
    package let permissionName: String
    /// What a permission's subject is.
    package let subject: String
    /// What a host must depend on.
    package let products: String
    /// Whether each app has one of its own, which is told exactly which program its client is. A separate extension's
    /// signing key must then be among the permission's `signers`.
    package var isPerApp: Bool = false
    /// Whether it is given the certificate authorities that its host trusts.
    package var needsAuthorities: Bool = false
    /// A credential that a system unit loads encrypted.
    package var encryptedCredential: String?

    package static let fetch: StockHelper = StockHelper(
        point: "bulkhead.fetch", permission: .fetchHost, permissionName: "FetchHost", subject: "host",
        products: "BulkheadFetch and bulkhead-fetch", needsAuthorities: true)

    package static let vault: StockHelper = StockHelper(
        point: "bulkhead.vault", permission: .vaultGroup, permissionName: "VaultGroup", subject: "group",
        products: "BulkheadVault and bulkhead-vault", isPerApp: true, encryptedCredential: vaultCredential)

    /// It binds the vault's stores to a machine.
    package static let vaultCredential: String = "bulkhead-vault-key"

    /// In a system vault's environment: the name of its unit's instance, which says who connected.
    package static let vaultInstanceVariable: String = "BULKHEAD_VAULT_INSTANCE"
    /// Also there: the ID of the user who gets a store from the time when all users had one in common.
    package static let vaultOwnerVariable: String = "BULKHEAD_VAULT_OWNER"

    package static let all: [StockHelper] = [fetch, vault]

    package static func serving(_ point: String) -> StockHelper? { all.first { $0.point == point } }

    /// The bundle identifiers of the points whose helpers may use it.
    package func apps(among points: [PointRecord]) -> [String] {
        Set(points.filter { $0.policy.allows(permission) }.map(\.bundleIdentifier)).sorted()
    }
}
