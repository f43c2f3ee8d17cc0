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
        case .openSocket(let family):
            return result(socket(family, Int32(SOCK_DGRAM.rawValue | SOCK_CLOEXEC.rawValue), 0))
        case .runProgram:
            return spawn("/bin/sh", "-c", "ls /usr/bin | sort > /dev/null").wait()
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
        }
    }
}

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
