internal import Bulkhead
internal import BulkheadManifest
internal import BulkheadSystem
internal import CBulkheadSystemd
internal import Glibc

enum VarlinkCommand: Command {
    static let help: Help = Help(
        name: "varlink", summary: "Serve a helper's interface over varlink, for clients in any language",
        usage: "[--point POINT] EXECUTABLE --listen PATH|--describe",
        details: """
            EXECUTABLE is a helper, or a host to serve its helper. The helper keeps its sandbox and its limits. With neither
            option, it serves the socket that systemd has passed, as in the units of `bulkhead install --varlink`.
            """,
        options: [
            "--listen PATH": "Make a socket there, which only this user can connect to",
            "--describe": "Print the interface's description, and exit",
            "--point POINT": "Which point, if the executable has several",
        ],
        operands: 1...1, examples: ["NotesHelper --listen notes.socket", "NotesHelper --describe"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        let gateway = try makeGateway(Executable(arguments.operands[0]), point: arguments.value("--point"))
        guard !arguments.has("--describe") else {
            print(gateway.interface.description, terminator: "")
            return 0
        }
        DynamicCaller.speakForOthers()
        if let path = try arguments.value("--listen") { VarlinkListener(gateway).accept(on: try listen(at: path)) }
        guard sd_listen_fds(1) == 1 else { throw UsageError("Give --listen PATH or --describe.") }
        if sd_is_socket(SD_LISTEN_FDS_START, AF_UNIX, 0, 1) > 0 {
            VarlinkListener(gateway).accept(on: OpenFile(owning: SD_LISTEN_FDS_START))
        }
        gateway.serve(VarlinkConnection(try Socket(inherited: SD_LISTEN_FDS_START), limits: gateway.limits))
        return 0
    }

    private static func makeGateway(_ executable: Executable, point wanted: String?) throws -> VarlinkGateway {
        let all = try executable.requireInterfaces()
        let chosen = all.filter { wanted == nil || $0.point == wanted }
        guard chosen.count == 1 else {
            throw UsageError("Give --point with one of: \(all.map(\.point).sorted().joined(separator: ", ")).")
        }
        let helper = try ChosenHelper(for: chosen[0].point, of: executable)
        // Version 1 may take this program's identity for its callers'.
        let version = try Executable(helper.identity.id).interfaces.map(\.builtWithVersion).min()
        if let version, version < 2 {
            throw Failure(
                "'\(helper.identity.localizedName)' is too old to serve over varlink: its manifest has version \(version), "
                    + "and the gateway needs version 2. Build it again with this Bulkhead.")
        }
        let types = executable.messageTypes.filter { $0.point == chosen[0].point }
        return VarlinkGateway(helper: helper, interface: VarlinkInterface(chosen[0], types: types))
    }

    private static func listen(at path: String) throws -> OpenFile {
        guard (1...107).contains(path.utf8.count) else { throw UsageError("A socket's path has from 1 to 107 bytes.") }
        // A socket that an earlier run has left is replaced, and nothing else is.
        var status = stat()
        if lstat(path, &status) == 0, status.st_mode & S_IFMT == S_IFSOCK, (try? Socket(connectingTo: path)) == nil {
            unlink(path)
        }
        let mask = umask(0o177)
        defer { umask(mask) }
        do throws(SystemError) {
            let listener = try ListeningSocket(path: path)
            return try OpenFile(duplicating: listener.descriptor.number)
        } catch {
            throw Failure("Can't listen at '\(path)': \(error.reason).")
        }
    }
}
