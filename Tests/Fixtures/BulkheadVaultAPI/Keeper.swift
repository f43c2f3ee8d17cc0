import BulkheadLaunch
import BulkheadVault
import FoundationEssentials

/// Runs the same steps in an app and in its extension.
public protocol Keeper: Sendable {
    func perform(_ words: [String], file: SharedFile?) async throws -> String
}

extension AppExtensionPoint {
    @Definition public static var keeper: AppExtensionPoint {
        Name("keeper")
        Interface(Keeper.self)
        Scope(restriction: .none)
        EnhancedSecurity()
        VaultGroup("bulkhead", reason: "to test the app's own group")
        // The key of the first test vector in RFC 8032.
        VaultGroup(
            "team", signedBy: ["ed25519:d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"],
            reason: "to test")
    }
}

public actor VaultSteps: Keeper {
    public static let app = "bulkhead"

    private let isOwner: Bool
    private var opened: Vault?
    private var file: ProtectedFile?

    public init(isOwner: Bool) { self.isOwner = isOwner }

    public func vault() async throws -> Vault {
        if opened == nil { opened = try await Vault(isOwner ? .owner(Self.app) : .companion) }
        return opened!
    }

    /// Returns the step's result, `ok` if it has none, or the code of its error.
    public func perform(_ words: [String], file: SharedFile?) async throws -> String {
        do { return try await run(words[0], words.dropFirst() + ["-", "-", "-"], file) ?? "ok" } catch let error
            as VaultError
        {
            return "\(error.code)"
        }
    }

    private func run(_ step: String, _ words: [String], _ given: SharedFile?) async throws -> String? {
        let (first, second) = (words[0] == "-" ? nil : words[0], words[1] == "-" ? nil : words[1])
        let name = words[0]
        var options = VaultItem.Options(words.compactMap(VaultItem.Options.Protection.init).first ?? .whenUnlocked)
        if words.contains("this-device") { options.isThisDeviceOnly = true }
        if words.contains("excluded") { options.isExcludedFromBackup = true }
        func text(_ data: Data?) -> String { data.map { String(decoding: $0, as: UTF8.self) } ?? "nil" }
        switch step {
        case "own": opened = try await Vault(.owner(second ?? Self.app, passphrase: first))
        case "accompany": opened = try await Vault(.companion)
        case "group": opened = try await vault().group(named: name)
        case "identity": return try await "\(vault().appIdentifier) \(vault().deviceIdentifier)"
        case "was-reset": return try await "\(vault().wasResetAfterReinstall)"
        case "put": try await vault().register(secret: Data(words[1].utf8), as: name, options: options)
        case "put-large": try await vault().register(secret: Data(count: 200_000), as: name)
        case "put-mebibytes":
            for index in 0..<Int(name)! { try await vault().register(secret: mebibyte(index), as: "large\(index)") }
        case "has-mebibytes":
            for index in 0..<Int(name)! where try await vault().secret(named: "large\(index)") != mebibyte(index) {
                return "large\(index) differs"
            }
        case "get-while-protecting": return text(try await secretWhileProtecting(name))
        case "key": return try await vault().registerKey(as: name, passphrase: second).base64EncodedString()
        case "deregister": try await vault().deregister(name)
        case "migrate": try await vault().migrate()
        case "rekey": try await vault().rekey(passphrase: first, newPassphrase: second)
        case "reset": try await Vault.reset(isOwner ? .owner(Self.app, passphrase: first) : .companion)
        case "lock": try await vault().lock()
        case "unlock": try await vault().unlock(passphrase: first)
        case "backup": try await vault().backup(passphrase: words[1]).write(to: URL(filePath: name))
        case "restore": try await vault().restore(Data(contentsOf: URL(filePath: name)), passphrase: words[1])
        case "restore-some":
            let skipped = try await vault().restore(
                Data(contentsOf: URL(filePath: name)), passphrase: words[1],
                skipping: Set(words.compactMap(Vault.SkippedItem.Reason.init)))
            return "skipped " + skipped.map { "\($0.item.name):\($0.reason)" }.joined(separator: ",")
        case "get": return text(try await vault().secret(named: name))
        case "items": return try await "[\(vault().items().map(\.name).joined(separator: ","))]"
        case "attempts": return try await "\(vault().items().first { $0.name == name }?.attemptsLeft ?? -1)"
        case "sign":
            return try await vault().sign(Data("message".utf8), with: name, passphrase: second).base64EncodedString()
        case "signs": _ = try await vault().sign(Data("message".utf8), with: name, passphrase: second)
        case "assert":
            let challenge = Data(base64Encoded: words[1]) ?? Data(count: 16)
            return text(
                try JSONEncoder().encode(
                    await vault().assert(challenge: challenge, request: Data("request".utf8), with: name)))
        case "state": return text(try await vault().sessionState(of: name))
        case "set-state": try await vault().setSessionState(second.map { Data($0.utf8) }, of: name)
        case "delete-locked-out": try await vault().deleteLockedOut(name)
        case "protect":
            try await vault().register(
                file: SharedFile(reading: words[1]), into: name, as: name, options: options)
        case "open-file": file = try await vault().open(file: given!, with: second ?? name)
        case "read-file":
            return try await "\(file!.byteCount) \(text(file!.read(count: Int(words[1])!, at: Int(name)!)))"
        case "can-see": return "\((try? Data(contentsOf: URL(filePath: name))) != nil)"
        case "by-hand": return try await byHand(Claim(app: first))
        default: fatalError("unknown step \(step)")
        }
        return nil
    }

    private func mebibyte(_ index: Int) -> Data { Data(repeating: UInt8(truncatingIfNeeded: index), count: 1 << 20) }

    /// Reads a secret while the vault waits for the ends of more files than a small machine has cores.
    private func secretWhileProtecting(_ name: String) async throws -> Data {
        let vault = try await vault()
        return try await withThrowingTaskGroup { group in
            var inputs: [SharedFile] = []
            defer { for input in inputs { input.close() } }
            for path in (1...6).map({ "slow\($0)" }) {
                let (reading, writing) = try SharedFile.pipe()
                inputs.append(writing)
                group.addTask { try await vault.register(file: reading, into: path, as: path) }
                // The vault has begun once it has written the file's first line.
                let deadline = ContinuousClock.now + .seconds(30)
                while (try? Data(contentsOf: URL(filePath: path)))?.isEmpty != false {
                    guard .now < deadline else { return Data("\(path) was never begun".utf8) }
                    try await Task.sleep(for: .milliseconds(5))
                }
            }
            let secret = try await vault.secret(named: name)
            for input in inputs { input.close() }
            try await group.waitForAll()
            return secret
        }
    }

    /// Sends each of the owner's requests without the library, and returns the different outcomes.
    private func byHand(_ claim: Claim) async throws -> String {
        let service = try Vault.Configuration.owner(Self.app).connect().service
        var backup = Data()
        let requests: [() async throws -> Void] = [
            {
                _ = try await service.register(
                    claim, name: "planted", material: .secret(Data()), options: VaultItem.Options())
            },
            { try await service.deregister(claim, name: "token") }, { try await service.migrate(claim) },
            { try await service.rekey(claim, passphrase: nil, newPassphrase: nil) }, { try await service.lock(claim) },
            { _ = try await service.unlock(claim, passphrase: nil) },
            { for try await piece in try await service.backupInPieces(claim, passphrase: "x") { backup += piece } },
            {
                _ = try await service.restore(
                    claim, buffer: SharedBuffer(copying: backup), passphrase: "x", skipping: [.duplicate])
            },
            { try await service.reset(claim, passphrase: nil, removals: []) },
        ]
        var outcomes: Set<String> = []
        for request in requests {
            do { try await request() } catch {
                outcomes.insert("\((error as? VaultError)?.code.description ?? "\(error)")")
                continue
            }
            outcomes.insert("ok")
        }
        if claim.app == nil,
            (try? await service.open(claim, passphrase: nil, removals: [RemovalStamp(contents: "new", time: .max)]))?
                .wasReset == true
        {
            outcomes.insert("reset")
        }
        return outcomes.sorted().joined(separator: ",")
    }
}
