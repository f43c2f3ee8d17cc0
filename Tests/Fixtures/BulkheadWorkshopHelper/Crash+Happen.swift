import BulkheadWorkshopAPI
import Foundation

// The tests look for these names in the reports. Each function has a body of its own, or the optimiser would merge them.

@inline(never) func readHeader(at address: Int) { print(UnsafePointer<Int>(bitPattern: address)!.pointee) }

@inline(never) func callPlugin(at address: Int) { print(unsafeBitCast(address, to: (@convention(c) () -> Int).self)()) }

@inline(never) func addPage(to count: Int) -> Int { count + 1 }

@inline(never) func giveUp(_ reason: String) { if !reason.isEmpty { fatalError(reason) } }

@inline(never) func descend(_ depth: Int) -> Int { depth < 0 ? 0 : descend(depth + 1) ^ Int(getpid()) }

@_silgen_name("dl_iterate_phdr")
private func visitLibraries(_ visit: @convention(c) (Int, Int, Int) -> Int32, _ context: Int) -> Int32

extension Crash {
    @inline(never) func happen() {
        let unknown = Int(getpid() >> 30)
        switch self {
        case .badPointer: readHeader(at: 0x18 + unknown)
        case .badCall: callPlugin(at: 0x28 + unknown)
        case .overflow: print(addPage(to: .max - unknown))
        case .fatalError: giveUp("no more pages")
        case .abort: Glibc.abort()
        case .inCallback:
            var numbers = [1, 2]
            qsort(&numbers, 2, 8) { _, _ in
                readHeader(at: 0x38)
                return 0
            }
        case .onThread:
            Thread.detachNewThread { readHeader(at: 0x48) }
            sleep(600)
        case .recursion: print(descend(unknown))
        case .silenced:
            dup2(STDIN_FILENO, STDERR_FILENO)
            var limit = rlimit(rlim_cur: 100, rlim_max: 100)
            setrlimit(__rlimit_resource_t(RLIMIT_NOFILE.rawValue), &limit)
            while dup(STDIN_FILENO) >= 0 {}
            readHeader(at: 0x68)
        case .whileLoading:
            Thread.detachNewThread { _ = visitLibraries({ _, _, _ in Int32(sleep(600)) }, 0) }
            usleep(200_000)
            readHeader(at: 0x58)
        case .withPause:
            // The loader's lock holds the report back until the process has been stopped and continued.
            Thread.detachNewThread {
                _ = visitLibraries({ _, _, _ in Int32(usleep(250_000) | raise(SIGSTOP) | 1) }, 0)
            }
            usleep(200_000)
            readHeader(at: 0x78)
        case .forged:
            let line = "<3>  #0 \u{1B}[2J" + String(repeating: "x", count: 500) + "\n"
            let text = "<3>Crashed with SIGNONE:\n" + String(repeating: line, count: 12)
            FileHandle.standardError.write(Data(text.utf8))
            Glibc.kill(getpid(), SIGKILL)
        case .allocation: print([UInt8](repeating: 1, count: 1 << 30 + unknown).hashValue)
        case .kill: Glibc.kill(getpid(), SIGKILL)
        }
        print("It lives.")
    }
}
