// An app that has a vault and no extension point. It keeps each argument as a secret, and prints the names of all.

import BulkheadVault
import FoundationEssentials

do {
    let vault = try await Vault(.owner("org.test.loner"))
    for name in CommandLine.arguments.dropFirst() { try await vault.register(secret: Data(name.utf8), as: name) }
    print("[\(try await vault.items().map(\.name).joined(separator: ","))]")
} catch let error as BulkheadError {
    print(error.code)
}
