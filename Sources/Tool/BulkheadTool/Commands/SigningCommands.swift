internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
internal import BulkheadTrust
internal import Glibc

enum KeygenCommand: Command {
    static let help: Help = Help(
        name: "keygen", summary: "Make an Ed25519 signing key, and print its public half", usage: "[--show] FILE",
        details: "Keep the file secret, and keep a copy: users have to approve an extension again if its key changes.",
        options: ["--show": "Only print the public half of the key that is in FILE"], operands: 1...1,
        examples: ["~/.config/notes.key"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        let path = arguments.operands[0]
        let key = arguments.has("--show") ? try SigningKey(at: path) : SigningKey()
        let publicKey = try key.publicKey()
        if !arguments.has("--show") {
            do {
                let file = try OpenFile(path: path, flags: O_WRONLY | O_CREAT | O_EXCL, mode: 0o600)
                let text = key.file
                guard write(file.number, text, text.utf8.count) == text.utf8.count, fsync(file.number) == 0 else {
                    defer { unlink(path) }
                    throw SystemError(call: "write", number: errno)
                }
            } catch let error as SystemError {
                throw Failure("Can't write a key to '\(path)': \(error.reason).")
            }
        }
        print(publicKey)
        return 0
    }
}

enum SignCommand: Command {
    static let help: Help = Help(
        name: "sign", summary: "Sign an executable, with the manifest, resources and libraries beside it",
        usage: "--key FILE [--identifier NAME] EXECUTABLE...",
        details:
            "It writes EXECUTABLE.signature. Sign last, after `strip` and `bulkhead bundle`, which change the files.",
        options: [
            "--key FILE": "The key, from `bulkhead keygen`",
            "--identifier NAME": "What to call it. The default is a helper's bundle identifier, or the file's name",
        ],
        operands: 1...Int.max, examples: ["--key notes.key dist/spelling/Spelling"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        let key = try SigningKey(at: arguments.required("--key"))
        let signed = try arguments.operands.map(Executable.init).map { executable in
            let name =
                try arguments.value("--identifier") ?? executable.bindings.first?.bundleIdentifier ?? executable.name
            do {
                return (executable.path, try Signature(of: executable.contents().digests(), identifier: name, key: key))
            } catch {
                throw Failure("Can't sign '\(executable.path)', because \(error).")
            }
        }
        try Transaction.runWhole {
            for (path, signature) in signed { try $0.put(.text(json(signature) + "\n"), at: path + Signature.suffix) }
        }
        for (path, signature) in signed { print("\(path): \(signature.summary)".printableLine) }
        return 0
    }
}

enum VerifyCommand: Command {
    static let help: Help = Help(
        name: "verify", summary: "Check that an executable and its files are as they were signed",
        usage: "[--key PUBLIC-KEY]... EXECUTABLE",
        details: "Without --key, any signer will do. The status is 1 if it is unsigned, altered or signed by another.",
        options: ["--key PUBLIC-KEY": "Require this signer. It can be repeated, to accept any of several"],
        operands: 1...1,
        examples: ["--key ed25519:3d40…660c dist/spelling/Spelling"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        let keys = arguments.values("--key").map { $0.lowercased() }
        if let key = keys.first(where: { !$0.isSigningKey }) {
            throw UsageError("'\(key)' is not a public key. `bulkhead keygen --show FILE` prints one.")
        }
        let executable = try Executable(arguments.operands[0])
        do {
            guard let signature = try executable.contents().signature(requiring: keys.isEmpty ? nil : keys) else {
                throw TrustError("it is not signed")
            }
            print("\(executable.path): \(signature.summary)".printableLine)
            return 0
        } catch {
            throw Failure("'\(executable.path)' fails verification, because \(error).")
        }
    }
}

extension Signature {
    var summary: String {
        "signed as '\(identifier)' with \(key), covering \(files.count) file\(files.count == 1 ? "" : "s")"
    }
}

extension SigningKey {
    /// The path may be a pipe, so that a key needn't touch the disk.
    fileprivate init(at path: String) throws {
        do {
            let file = Descriptor(owning: try systemCall("open") { open(path, O_RDONLY | O_CLOEXEC) })
            var (bytes, chunk) = ([UInt8](), [UInt8](repeating: 0, count: 4096))
            while bytes.count < 64 << 10, let count = try chunk.withUnsafeMutableBytes({ try file.read(into: $0) }),
                count > 0
            {
                bytes += chunk.prefix(count)
            }
            try self.init(file: bytes)
        } catch {
            throw Failure("Can't use the key '\(path)': \((error as? SystemError)?.reason ?? "\(error)").")
        }
    }
}
