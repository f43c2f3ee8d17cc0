package import BulkheadSystem

/// Who has signed a program's executable.
package struct Signer: Equatable, Sendable {
    /// This process's. An upgrade may have replaced its files, so this is from those that it started with.
    package static let own: Signer? = Signature.own.flatMap {
        try? Signer(of: OpenFile(Descriptor(reading: "/proc/self/exe")), by: $0)
    }

    package let key: String
    package let identifier: String

    fileprivate init(key: String, identifier: String) { (self.key, self.identifier) = (key, identifier) }

    /// Nil if it is unsigned or altered. The path only leads to the signature, and what is hashed is the file. With
    /// `wanted`, it is also nil for any other key, which spares the hashing.
    package init?(of file: OpenFile, at path: String, key wanted: String? = nil) throws {
        guard let signature = try Signature.beside(path), signature.key == wanted ?? signature.key else { return nil }
        try self.init(of: file, by: signature)
    }

    package init?(ofFileAt path: String) throws {
        guard let signature = try Signature.beside(path) else { return nil }
        try self.init(of: OpenFile(Descriptor(reading: path)), by: signature)
    }

    private init?(of file: OpenFile, by signature: Signature) throws {
        let status = try file.status()
        guard let signed = signature.files.first(where: { $0.name == FileDigest.executable }),
            signed.size == status.size,
            try FileDigest(name: signed.name, of: Descriptor(owning: file.duplicate()), status: status) == signed
        else { return nil }
        self.init(key: signature.key, identifier: signature.identifier)
    }
}

/// What a launcher tells a helper about signatures, which a confined one can't look at: its own, and its client's.
package struct Signers: LosslessStringConvertible, Sendable {
    package let helperKey: String?
    package let client: Signer?

    package init(helperKey: String?, client: Signer?) { (self.helperKey, self.client) = (helperKey, client) }

    /// docs/wire.md has the format.
    package init?(_ description: String) {
        let words = description.split(separator: ",", maxSplits: 2, omittingEmptySubsequences: false).map(String.init)
        guard words.count == 3 else { return nil }
        helperKey = words[0].isEmpty ? nil : words[0]
        let identifier = String(decoding: [UInt8](hexadecimal: words[2]), as: UTF8.self)
        client = words[1].isEmpty ? nil : Signer(key: words[1], identifier: identifier)
    }

    package var description: String {
        "\(helperKey ?? ""),\(client?.key ?? ""),\([UInt8]((client?.identifier ?? "").utf8).hexadecimal)"
    }
}
