internal import BulkheadRuntime
internal import BulkheadSystem
public import FoundationEssentials

/// Where a helper finds what its permissions give it, under either launcher.
public enum Granted {
    /// The helper's own folder, which outlasts it. Nil without the permission `StateFolder`.
    public static var stateFolder: String? { CurrentProcess.environmentValue(Handover.stateVariable) }

    /// The helper's own folder in memory. Nil without the permission `RuntimeFolder`.
    public static var runtimeFolder: String? { CurrentProcess.environmentValue(Handover.runtimeVariable) }

    /// The folder that the host has granted to this process, if any. Under a system unit its path is not the host's, so
    /// name files to the helper relative to it.
    public static var chosenFolder: String? { CurrentProcess.environmentValue(Handover.chosenFolderVariable) }

    /// The contents of a systemd credential.
    ///
    /// - Throws: ``BulkheadError`` with the code `permissionDenied` if the helper lacks the permission `Credential` for
    ///   it, or it was not supplied.
    public static func credential(_ name: String) throws -> Data {
        let path = CurrentProcess.environmentValue(Handover.credentialsVariable).map { "\($0)/\(name)" }
        if let path, !name.utf8.contains(0x2F), let bytes = try? Files.contents(of: path, limit: 1 << 20),
            !bytes.elementsEqual(Handover.absentCredential.utf8)
        {
            return Data(bytes)
        }
        throw BulkheadError(
            code: .permissionDenied,
            message: "This helper has no credential '\(name.printable)'. It needs the permission Credential, and a "
                + "LoadCredential= in its unit or, if it is launched directly, in its host's.")
    }
}
