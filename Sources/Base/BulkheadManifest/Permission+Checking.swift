/// The generator and the launcher both check here, since an extension's record need not have come from the generator.
extension Permission {
    private static let reservedVariables: [String] = [
        "PATH", "HOME", "TMPDIR", "GLIBC_TUNABLES", "STATE_DIRECTORY", "CREDENTIALS_DIRECTORY", "RUNTIME_DIRECTORY",
    ]

    /// What is wrong with it, and what to write instead.
    package var flaw: String? {
        let shown = subject.debugDescription
        if reason.allSatisfy(\.isWhitespace) { return "the reason is empty; say why the helper needs it" }
        if kind != .fetchHost, allowsPlainHTTP != nil || pins != nil {
            return "only a host to fetch from takes options"
        }
        if let value, kind != .environmentVariable || value.utf8.contains(0) {
            return "only a variable takes a value, and that can't have a null character"
        }
        switch kind {
        case .loadableModules, .unixSocket:
            guard subject.utf8.first == 0x2F, !steps.isEmpty, !subject.utf8.contains(where: { $0 < 0x20 }) else {
                return "\(shown) is not a full path; start it with /"
            }
            fallthrough
        case .readPath, .writePath, .programFolder:
            guard subject.utf8.starts(with: "/".utf8) || subject.utf8.starts(with: "~/".utf8), !subject.utf8.contains(0)
            else { return "\(shown) is not a full path; start it with / or ~/" }
            return steps.contains(Array("..".utf8)) ? "\(shown) has '..' in it; write the path that it leads to" : nil
        case .environmentVariable:
            guard subject.isMade(of: "_"), subject.first?.isNumber == false else {
                return "\(shown) is not the name of a variable; write ASCII letters, digits and underscores"
            }
            let isReserved =
                Self.reservedVariables.contains(subject) || subject.hasPrefix("LD_") || subject.hasPrefix("BULKHEAD_")
            return isReserved ? "\(shown) is the launcher's to set; choose another variable" : nil
        case .credential:
            return subject == subject.asIdentifier
                ? nil : "\(shown) is not the name of a credential; write one such as \"\(subject.asIdentifier)\""
        case .vaultGroup:
            if let key = signers?.first(where: { !$0.isSigningKey }) {
                return "\(key.debugDescription) is not a public key; write what `bulkhead keygen` prints"
            }
            return subject == subject.asIdentifier
                ? nil : "\(shown) is not the name of a group; write one such as \"\(subject.asIdentifier)\""
        case .extensionPoint:
            if let stock = StockHelper.serving(subject) {
                return "\(shown) is reached through its \(stock.subject)s; write \(stock.permissionName)(…) for each"
            }
            return subject.isMade(of: "._-") && subject.contains(".")
                ? nil : "\(shown) is not a point's identifier; write its bundle identifier, a dot and its name"
        case .fetchHost:
            return subject == "*" ? pins.map { _ in "\"*\" can't have pins; name the host" } : hostFlaw
        case .readChosenFolder, .writeChosenFolder, .readChosenFile, .writeChosenFile:
            // The name ends that of an environment variable, which a shell would drop if it had a hyphen.
            return subject.isMade(of: "_") && subject.count <= 64 || subject.isEmpty && choice!.isFolder
                ? nil
                : "\(shown) can't name a chosen path; write up to 64 ASCII letters, digits and underscores"
        case .temporaryFolder, .fonts, .stateFolder, .runtimeFolder, .network:
            return subject.isEmpty ? nil : "\(kind.rawValue) takes no subject; remove \(shown)"
        }
    }

    private var hostFlaw: String? {
        guard subject.isHostName else {
            return
                "\(subject.debugDescription) is not a host; write its name alone, as in \"api.example.org\", with no "
                + "scheme, port, path or wildcard, and in Punycode if it isn't ASCII"
        }
        guard let pins else { return nil }
        if let pin = pins.first(where: { $0.utf8.count != 44 || !$0.hasSuffix("=") || !$0.dropLast().isMade(of: "+/") })
        {
            return "\(pin.debugDescription) is not a pin; write the SHA-256 digest of a public key, in base64"
        }
        if Set(pins).count < 2 {
            return "pins need a backup, or a lost key would cut the helper off; give at least two"
        }
        return allowsPlainHTTP == true ? "plain HTTP would get round the pins; remove one or the other" : nil
    }

    /// A path's components, as bytes, since the kernel doesn't take equivalent Unicode to be the same.
    private var steps: [[UInt8]] { subject.utf8.split(separator: 0x2F).map(Array.init).filter { $0 != [0x2E] } }

    /// The path that a sandbox's rule names. A `/./` in it marks where links stop being followed.
    package var rulePath: String {
        func joined(_ steps: some Sequence<[UInt8]>) -> String {
            String(decoding: Array(steps.joined(separator: [0x2F])), as: UTF8.self)
        }
        let depth = within.map { Permission(kind, $0, reason: "").steps.count } ?? steps.count
        let start = (subject.utf8.first == 0x2F ? "/" : "") + joined(steps.prefix(depth))
        return depth < steps.count ? "\(start)/./\(joined(steps.dropFirst(depth)))" : start == "~" ? "~/" : start
    }

    /// What a helper that asks for this gets from one permission of its point's, or nil if that doesn't cover it.
    fileprivate func granted(by allowed: Permission) -> Permission? {
        var result = self
        result.signers = allowed.signers
        switch (kind, allowed.kind) {
        case (.readPath, .readPath), (.readPath, .writePath), (.writePath, .writePath),
            (.readPath, .programFolder), (.programFolder, .programFolder):
            guard subject.utf8.first == allowed.subject.utf8.first, steps.starts(with: allowed.steps) else {
                return nil
            }
            result.within = steps == allowed.steps ? nil : allowed.subject
        case (.fetchHost, .fetchHost):
            guard subject != "*", allowed.subject == "*" || allowed.subject == subject,
                allowsPlainHTTP != true || allowed.allowsPlainHTTP == true,
                Set(pins ?? []).isSubset(of: allowed.pins ?? pins ?? [])
            else { return nil }
            result.pins = pins ?? allowed.pins
        case (.environmentVariable, .environmentVariable):
            guard subject == allowed.subject, value == nil || allowed.value ?? value == value else { return nil }
            result.value = value ?? allowed.value
        case (.readChosenFolder, .writeChosenFolder), (.readChosenFile, .writeChosenFile):
            guard subject == allowed.subject else { return nil }
        default:
            guard kind == allowed.kind, subject == allowed.subject else { return nil }
        }
        return result
    }
}

/// A helper asks for something that it can't be given.
package struct ExcessivePermission: Error, CustomStringConvertible {
    package let description: String
}

extension PointRecord {
    /// The policy that one helper runs under. It has the permissions that it asks for. One that asks for none has all
    /// of the point's, unless the point is open to others.
    package func policy(for binding: BindingRecord) throws(ExcessivePermission) -> Policy {
        guard binding.permissions != nil || scope == .open else { return policy }
        var result = policy
        result.permissions = []
        for asked in binding.permissions ?? [] {
            if let flaw = asked.flaw { throw ExcessivePermission(description: "a permission is not valid: \(flaw)") }
            // What the point says of one host comes before what it says of any.
            let exact = policy.permissions.filter { $0.kind == asked.kind && $0.subject == asked.subject }
            guard let granted = (exact.isEmpty ? policy.permissions : exact).compactMap(asked.granted).first else {
                throw ExcessivePermission(
                    description: "it asks to \(asked.action), which '\(identifier)' doesn't allow")
            }
            result.permissions.append(granted)
        }
        return result
    }
}

extension StringProtocol {
    /// Whether it is not empty, and has only ASCII letters and digits and these others.
    fileprivate func isMade(of others: String) -> Bool {
        !isEmpty && allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber) || others.contains($0) }
    }

    /// A DNS name, an IPv4 address, or an IPv6 address in brackets.
    package var isHostName: Bool {
        guard first == "[", last == "]" else {
            return split(separator: ".", omittingEmptySubsequences: false).allSatisfy { $0.isMade(of: "-_") }
        }
        return contains(":") && dropFirst().dropLast().allSatisfy { $0.isASCII && $0.isHexDigit || ":.".contains($0) }
    }

    /// A public key, as `bulkhead keygen` prints it.
    package var isSigningKey: Bool {
        hasPrefix("ed25519:") && utf8.count == 72 && utf8.dropFirst(8).allSatisfy("0123456789abcdef".utf8.contains)
    }
}
