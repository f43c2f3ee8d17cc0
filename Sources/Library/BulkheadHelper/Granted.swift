public import BulkheadRuntime
internal import BulkheadSystem
internal import CBulkheadLinux
public import FoundationEssentials
internal import Glibc

/// Where a helper finds what its permissions give it, under either launcher.
public enum Granted {
    /// The helper's own folder, which outlasts it. Nil without the permission `StateFolder`.
    public static var stateFolder: String? { CurrentProcess.environmentValue(Handover.stateVariable) }

    /// The helper's own folder in memory. Nil without the permission `RuntimeFolder`.
    public static var runtimeFolder: String? { CurrentProcess.environmentValue(Handover.runtimeVariable) }

    /// The folder that the host has granted to this process, if any. Under a system unit its path is not the host's, so
    /// name files to the helper relative to it.
    public static var chosenFolder: String? { CurrentProcess.environmentValue(Handover.chosenFolderVariable) }

    /// Makes a new connection to a Unix stream socket. The server sees the helper's launcher as its peer.
    ///
    /// - Parameter path: The path as the permission `UnixSocket` has it.
    /// - Throws: ``BulkheadError`` with the code `permissionDenied` if the helper lacks that permission, or
    ///   `serviceUnavailable` if nothing accepts connections there.
    public static func connection(to path: String) throws -> SharedFile {
        let granted = CurrentProcess.environmentValue(Handover.socketsVariable)?.split(separator: "\n") ?? []
        let index = granted.firstIndex(of: path[...])
        do throws(SystemError) {
            guard let index else {
                // Without a sandbox, as in a test, there is nobody to ask.
                let socket = try Socket(connectingTo: path)
                _ = fcntl(socket.descriptor.number, F_SETFL, 0)
                return SharedFile(try OpenFile(duplicating: socket.descriptor.number))
            }
            let request = Int32(bulkhead_granted_socket + index)
            return SharedFile(
                OpenFile(owning: try systemCall("connect") { socket(AF_UNIX, Int32(SOCK_STREAM.rawValue), request) }))
        } catch {
            let isDenied = index == nil && (error.number == EPERM || error.number == ENOENT && Inheritance.isHelper)
            let advice =
                isDenied
                ? "A confined helper needs the permission UnixSocket for that path."
                : error.number == ELOOP ? "A helper that may write needs the path with no link in it." : ""
            throw BulkheadError(
                failedTo: "connect to '\(path)'", cause: error,
                code: isDenied ? .permissionDenied : .serviceUnavailable,
                advice: advice)
        }
    }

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
