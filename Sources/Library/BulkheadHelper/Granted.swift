public import BulkheadRuntime
internal import BulkheadSystem
internal import CBulkheadLinux
public import FoundationEssentials
internal import Glibc

/// Gives a helper the folders, sockets and credentials that its permissions allow.
///
/// These members work both under direct launch and in a systemd unit.
public enum Granted {
    /// The path of the folder whose contents are kept after the helper exits.
    ///
    /// The value is nil unless the helper has the permission `StateFolder`.
    public static var stateFolder: String? { CurrentProcess.environmentValue(Handover.stateVariable) }

    /// The path of the helper's folder in memory.
    ///
    /// The value is nil unless the helper has the permission `RuntimeFolder`.
    public static var runtimeFolder: String? { CurrentProcess.environmentValue(Handover.runtimeVariable) }

    /// The path of the folder that the host has granted with no name, or nil if the host granted none.
    ///
    /// Under a system unit, this path differs from the one that the host chose. The host should therefore pass paths
    /// that are relative to the folder, such as `src/main.c`.
    public static var chosenFolder: String? { CurrentProcess.environmentValue(Handover.chosenPrefix + "FOLDER") }

    /// Returns the path of the file or folder that the host has granted under this name, or nil if it granted none.
    ///
    /// Under a system unit, this path differs from the one that the host chose.
    public static func chosenPath(_ name: String) -> String? {
        name.isEmpty ? chosenFolder : CurrentProcess.environmentValue(Handover.chosenPrefix + "PATH_" + name)
    }

    /// Makes a new connection to a Unix stream socket.
    ///
    /// You own the connection, which closes when you close the returned file or release its last copy. The launcher
    /// connects on the helper's behalf, so the server sees the launcher as its peer.
    ///
    /// - Parameter path: The socket's path, exactly as it is written in the permission `UnixSocket`.
    /// - Throws: ``BulkheadError`` with the code `permissionDenied` if the helper lacks that permission, or
    ///   `serviceUnavailable` if nothing accepts connections at the path.
    public static func connect(to path: String) throws -> SharedFile {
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

    /// Reads a systemd credential of up to 1 MiB.
    ///
    /// - Throws: ``BulkheadError`` with the code `permissionDenied` if the helper lacks the permission `Credential` for
    ///   this name, or if the credential was not supplied or can't be read.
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
                + "LoadCredential= in its unit or, if it is launched directly, in its host's. Before systemd 251, "
                + "that line must give the file's path.")
    }
}
