package import BulkheadLaunch
package import BulkheadManifest
package import BulkheadSystem
internal import BulkheadTrust

/// Describes a separate extension, so that a host can show it to the user and carry out the user's decision.
///
/// The value is a snapshot from when the extension was found, and doesn't follow later changes. Bulkhead has escaped
/// the control characters in all of its text.
public struct InstalledExtension: Identifiable, Hashable, Sendable {
    /// Whether an extension can be used.
    @nonexhaustive public enum Status: String, Hashable, Sendable {
        /// The extension has been approved in its present form, and can be called.
        case enabled
        /// Nobody has decided about the extension yet, or its approval has lapsed.
        case unapproved
        /// The extension has been turned off.
        case disabled
        /// The extension can't be used, even if the user approves it.
        case broken
    }

    /// A permission that an extension asks for, or a use of data that it declares.
    public struct Disclosure: Hashable, Sendable {
        /// A name for your code to branch on, such as `readPath` or `diagnostics`.
        public let kind: String
        /// A phrase to show the user, such as "read /usr/share/dict".
        public let summary: String
        /// The reason that the extension gives, in its own words.
        public let reason: String
    }

    /// The extension's bundle identifier, which is also the name of its folder.
    public let id: String
    package let path: String
    /// Whether the extension can be used.
    public private(set) var status: Status = .broken
    /// Why the extension is broken or its approval has lapsed, or nil if neither has happened.
    public private(set) var problem: String?
    package let point: PointRecord
    package let scope: UnitScope
    private var binding: BindingRecord?
    /// Both are nil if it is broken.
    package private(set) var verified: HelperDescription?
    private(set) var terms: Approval.Terms?

    /// The path of the folder in which the extension is installed.
    public var folder: String { path.printableLine }
    /// The name that the extension gives itself.
    public var localizedName: String { binding?.name.printableLine ?? id }
    /// The public key that the extension is signed with, or nil if the extension is unsigned or broken.
    public var signingKey: String? { verified?.signingKey }
    /// The permissions that the extension asks for, beyond its point's sandbox level.
    public var permissions: [Disclosure] {
        (verified?.policy.permissions ?? binding?.permissions ?? []).map {
            Disclosure(kind: $0.kind.rawValue, summary: $0.action.printableLine, reason: $0.reason.printableLine)
        }
    }
    /// The kinds of data that the extension says it collects.
    public var collectedData: [Disclosure] {
        (binding?.collects ?? []).map {
            Disclosure(
                kind: $0.kind.printableLine, summary: "collect \($0.kind.printableLine) data",
                reason: $0.reason.printableLine)
        }
    }
    /// The host names of the servers that the extension says track the user.
    public var trackingHosts: [String] { (binding?.trackingHosts ?? []).map(\.printableLine) }

    /// The identity to pass to a client's initializer, or nil if the extension is not enabled.
    public var identity: AppExtensionIdentity? {
        guard status == .enabled, let verified else { return nil }
        return AppExtensionIdentity(binding: verified.binding, executable: verified.executable, isSeparate: true)
    }

    /// One of each bundle identifier, from the first folder that has it. None may take that of a host's own helper.
    package static func all(for point: PointRecord, besides taken: [String] = [], only wanted: String? = nil) -> [Self]
    {
        guard point.scope == .open else { return [] }
        var found: [String: Self] = [:]
        for (folder, scope) in ExtensionFolders.searched(for: point.identifier) {
            for name in (try? Files.names(in: folder)) ?? []
            where found[name] == nil && name == wanted ?? name && !HelperManifest.isCopy(name) {
                // An upgrade exchanges the whole folder. Files that were read on both sides of that don't belong together.
                for _ in 0..<5 {
                    let before = try? FileStatus(path: "\(folder)/\(name)")
                    found[name] = Self(name, in: folder, scope: scope, point: point, isTaken: taken.contains(name))
                    if before == (try? FileStatus(path: "\(folder)/\(name)")) { break }
                }
            }
        }
        return found.values.sorted { $0.id < $1.id }
    }

    static func admit(_ id: String, to point: PointRecord) throws(BulkheadError) -> HelperDescription {
        guard let found = all(for: point, only: id).first else { throw absence(of: id) }
        guard found.status == .enabled, let verified = found.verified else { throw found.refusal ?? absence(of: id) }
        return verified
    }

    package static func absence(of id: String) -> BulkheadError {
        BulkheadError(code: .helperNotFound, message: "The extension '\(id)' is not installed.")
    }

    private init(_ name: String, in parent: String, scope: UnitScope, point: PointRecord, isTaken: Bool) {
        (id, path, self.scope, self.point) = (name.printableLine, "\(parent)/\(name)", scope, point)
        do {
            let status = try FileStatus(path: path)
            guard status.isDirectory else { throw TrustError("it is not a folder; install it with `bulkhead add`") }
            guard !status.isWritableByAll, [0, CurrentProcess.user].contains(status.owner) else {
                throw TrustError("another user can change its folder")
            }
            let (executable, binding) = try ExtensionPackage.find(at: path, for: [point])
            self.binding = binding
            let package = try ExtensionPackage(executable: executable, binding: binding, point: point)
            guard binding.bundleIdentifier == name else {
                throw TrustError("its folder must be named after its bundle identifier, '\(binding.bundleIdentifier)'")
            }
            guard !isTaken else { throw TrustError("a helper of the host's own has that bundle identifier") }
            try package.contents.requireSafeFromOthers()
            (verified, terms) = (package.helper, package.terms)
            (self.status, problem) = Self.decision(on: name, package.terms, point: point)
        } catch {
            problem = "\(error)".printableLine
        }
    }

    private static func decision(on id: String, _ terms: Approval.Terms, point: PointRecord) -> (Status, String?) {
        do {
            guard let approval = try Approval.inForce(for: id, point: point.identifier) else {
                return (.unapproved, nil)
            }
            guard let agreed = approval.terms else { return (.disabled, nil) }
            return terms.change(from: agreed).map { (.unapproved, "\($0) since it was approved") } ?? (.enabled, nil)
        } catch {
            return (.unapproved, error.description.printableLine)
        }
    }

    package func storeDecision(isEnabled: Bool, for scope: UnitScope) throws {
        if isEnabled, status == .broken, let refusal { throw refusal }
        guard let path = Approval.path(for: Files.name(of: self.path), point: point.identifier, in: scope) else {
            throw BulkheadError(code: .systemFailure, message: "Can't keep the decision, since HOME is not set.")
        }
        do {
            try Transaction.run {
                try $0.put(.text(canonicalJSON(Approval(terms: isEnabled ? terms : nil)) + "\n"), at: path)
            }
        } catch let error as SystemError {
            throw BulkheadError(failedTo: "write '\(path)'", cause: error)
        }
    }

    /// Why it can't be launched.
    package var refusal: BulkheadError? {
        let advice = "The host can enable it, and so can `bulkhead enable`."
        return switch status {
        case .enabled: nil
        case .unapproved:
            BulkheadError(
                code: .notApproved,
                message: "The extension '\(id)' needs approval\(problem.map { ", because \($0)" } ?? ""). \(advice)")
        case .disabled: BulkheadError(code: .notApproved, message: "The extension '\(id)' is turned off. \(advice)")
        case .broken: BulkheadError(unusable: id, cause: TrustError(problem ?? ""))
        }
    }

    /// Those in which a change could matter.
    package var folders: [String] { [path] + (verified?.verifiedFiles.keys.map(Files.parent) ?? []) }
}
