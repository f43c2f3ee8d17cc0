internal import BulkheadManifest

extension Policy {
    /// The changes from this policy to another for which a unit of the one refuses a host of the other.
    func strandingChanges(to new: Policy) -> [String] {
        let (before, after) = (confinement, new.confinement)
        var changes: [String] = []
        if before.sandbox != after.sandbox { changes.append("its sandbox is now \(after.sandbox.rawValue)") }
        if before.lifecycle != after.lifecycle {
            changes.append(after.lifecycle == .shared ? "it is now shared" : "it is no longer shared")
        }
        if before.forksFromTemplate != after.forksFromTemplate {
            changes.append(after.forksFromTemplate == true ? "it is now forked" : "it is no longer forked")
        }
        if before.signingKeys != after.signingKeys { changes.append("its signing keys have changed") }
        changes += after.permissions.filter { !before.permissions.contains($0) }.map { "it may now \($0.action)" }
        changes += before.permissions.filter { !after.permissions.contains($0) }.map { "it may no longer \($0.action)" }
        return changes
    }
}
