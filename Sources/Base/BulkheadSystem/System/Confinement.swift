package import CBulkheadLinux
internal import Glibc

/// The files that one launch may use, as a Landlock ruleset and as a view. confinement.h has the details.
///
/// Unchecked because one thread builds it and launches with it, and after that it is only freed.
package final class Confinement: @unchecked Sendable {
    /// Freed in deinit.
    let raw: OpaquePointer

    package init(choices: bulkhead_choices, abilities: bulkhead_abilities) throws(SystemError) {
        guard let raw = bulkhead_confinement_create(choices, abilities) else {
            throw SystemError(call: "landlock_create_ruleset", number: errno)
        }
        self.raw = raw
    }

    deinit { bulkhead_confinement_free(raw) }

    /// 0 for none.
    package var landlockVersion: Int32 { bulkhead_confinement_landlock(raw) }
    package var bansWriting: Bool { bulkhead_confinement_bans_writing(raw) }
    /// Whether it has to last as long as the process that it confines.
    var holdsFiles: Bool { bulkhead_confinement_holds_files(raw) }

    /// After a launch that had, or would have had, seccomp alone: what is missing, and what to do.
    package var notice: String? {
        let text = String(cString: bulkhead_confinement_notice(raw))
        return text.isEmpty ? nil : text
    }

    package func allowTemporary(_ folder: String) throws(SystemError) {
        try systemCall("mkdir in \(folder)") { bulkhead_confinement_allow_temporary(raw, folder) }
    }

    /// With `file`, the rule is for that, whatever the path leads to by now.
    package func allow(_ access: bulkhead_access, at path: String, followingLink: Bool, file: OpenFile?)
        throws(SystemError)
    {
        defer { extendLifetime(file) }
        try systemCall("landlock_add_rule \(path)") {
            bulkhead_confinement_allow(raw, path, access, followingLink, file?.number ?? -1)
        }
    }
}
