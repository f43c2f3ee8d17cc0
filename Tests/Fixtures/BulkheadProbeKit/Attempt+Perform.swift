import BulkheadProbeAPI
import Foundation

extension Attempt {
    /// Returns 0 or an `errno`.
    func perform() -> Int32 {
        func result(_ value: Int32) -> Int32 { value >= 0 ? 0 : errno }
        switch self {
        case .read(let path):
            return result(open(path, O_RDONLY | O_CLOEXEC))
        case .list(let path):
            return result(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC))
        case .create(let path):
            return result(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0o600))
        case .truncate(let path):
            return open(path, O_RDONLY | O_TRUNC | O_CLOEXEC) >= 0 ? 0 : result(Glibc.truncate(path, 0))
        case .changeMode(let path):
            return chmod(path, 0o666) == 0 ? 0 : result(fchmod(open(path, O_RDONLY | O_CLOEXEC), 0o666))
        case .connect(let path):
            // A socket from a pair is the only kind that a confined helper can get.
            var pair: [Int32] = [-1, -1]
            socketpair(AF_UNIX, Int32(SOCK_DGRAM.rawValue), 0, &pair)
            return withUnixAddress(path) { address, length in
                sendto(pair[0], "x", 1, 0, address, length) == 1
                    ? 0 : result(Glibc.connect(socket(AF_UNIX, Int32(SOCK_DGRAM.rawValue), 0), address, length))
            }
        case .openSocket(let family):
            return result(socket(family, Int32(SOCK_DGRAM.rawValue | SOCK_CLOEXEC.rawValue), 0))
        case .signal(let process):
            return result(kill(process, SIGCONT))
        case .readLimits(let process):
            var limit = rlimit()
            return result(prlimit(process, RLIMIT_NOFILE.rawValue, nil, &limit))
        case .runProgram:
            return spawn("/bin/sh", "-c", "ls /usr/bin | sort > /dev/null").wait()
        case .useFoundationProcess:
            guard let process = try? Process.run(URL(filePath: "/bin/sleep"), arguments: ["600"]) else { return EPERM }
            // This does nothing if the program has inherited a mask that blocks the signal.
            process.terminate()
            process.waitUntilExit()
            return process.terminationReason == .uncaughtSignal ? 0 : EINVAL
        case .executeItself:
            // A successful exec would lose the reply, so the path is one that the kernel refuses only afterwards.
            return execv("/proc/self/exe/no", [nil]) < 0 && errno == ENOTDIR ? 0 : errno
        case .mapWritableCode:
            if mmap(nil, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED { return 0 }
            return result(mprotect(mmap(nil, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096, PROT_EXEC))
        case .startThread:
            var thread = pthread_t()
            let error = pthread_create(&thread, nil, { _ in pthread_exit(nil) }, nil)
            return error == 0 ? pthread_join(thread, nil) : error
        case .useTemporaryFolder:
            let folder = FileManager.default.temporaryDirectory.appending(path: UUID().uuidString)
            do {
                try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: false)
                for text in ["first", "second"] {
                    try Data(text.utf8).write(to: folder.appending(path: "a"), options: .atomic)
                }
                try FileManager.default.removeItem(at: folder)
                return 0
            } catch {
                return EACCES
            }
        case .readEnvironment(let name):
            return getenv(name) == nil ? ENOENT : 0
        case .leaveProcessGroup:
            return spawn("/usr/bin/setsid", "--wait", "true").wait()
        }
    }
}

private typealias LimitCall =
    @convention(c) (pid_t, UInt32, UnsafePointer<rlimit>?, UnsafeMutablePointer<rlimit>) -> Int32
private let prlimit = unsafeBitCast(dlsym(nil, "prlimit"), to: LimitCall.self)

struct Spawned {
    var process: pid_t
    var error: Int32

    func wait() -> Int32 {
        var status: Int32 = 0
        return error != 0 ? error : waitpid(process, &status, 0) == process && status == 0 ? 0 : EPERM
    }
}

func spawn(_ words: String...) -> Spawned {
    var process = pid_t()
    let error = posix_spawn(&process, words[0], nil, nil, words.map { strdup($0) } + [nil], [nil])
    return Spawned(process: process, error: error)
}

public func withUnixAddress<Value>(_ path: String, _ body: (UnsafePointer<sockaddr>, socklen_t) -> Value) -> Value {
    var address = sockaddr_un()
    address.sun_family = sa_family_t(AF_UNIX)
    withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: path.utf8) }
    return withUnsafeBytes(of: address) {
        body($0.baseAddress!.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
    }
}
