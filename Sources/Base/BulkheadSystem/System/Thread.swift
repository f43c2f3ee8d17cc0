internal import CBulkheadLinux
internal import Glibc
package import Synchronization

/// Threads that live as long as the process.
package enum Thread {
    private final class Start {
        let name: String
        let body: @Sendable () -> Void

        init(name: String, body: @escaping @Sendable () -> Void) {
            self.name = name
            self.body = body
        }
    }

    private static let stackBytes: Int = 8 << 20
    private static let guardBytes: Int = 64 << 10

    /// In a helper, the threads run the user's code, and the programs that it starts inherit their signal mask.
    package static let takeSignals: Atomic<Bool> = Atomic(false)

    package static var current: UInt { pthread_self() }

    /// `pthread_create(3)`. In a host, the thread takes only the signals that its own faults raise, so that the process's signals
    /// go where they would without Bulkhead.
    package static func start(name: String, _ body: @escaping @Sendable () -> Void) throws(SystemError) {
        // RLIMIT_DATA counts an ordinary thread stack in full, used or not. It doesn't count one marked as a stack.
        let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_GROWSDOWN | MAP_NORESERVE
        guard let stack = mmap(nil, stackBytes, PROT_READ | PROT_WRITE, flags, -1, 0), stack != MAP_FAILED else {
            throw SystemError(call: "mmap", number: errno)
        }
        mprotect(stack, guardBytes, PROT_NONE)
        var attributes = pthread_attr_t()
        pthread_attr_init(&attributes)
        defer { pthread_attr_destroy(&attributes) }
        pthread_attr_setstack(&attributes, stack + guardBytes, stackBytes - guardBytes)

        var blocked = sigset_t()
        var previous = sigset_t()
        sigfillset(&blocked)
        for fault in [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGABRT, SIGPROF] { sigdelset(&blocked, fault) }
        if takeSignals.load(ordering: .relaxed) { sigemptyset(&blocked) }
        pthread_sigmask(SIG_SETMASK, &blocked, &previous)
        defer { pthread_sigmask(SIG_SETMASK, &previous, nil) }

        // The new thread takes over this reference. If none starts, it is released below.
        let start = Unmanaged.passRetained(Start(name: name, body: body))
        var thread = pthread_t()
        let result = pthread_create(
            &thread, &attributes,
            { context in
                let start = Unmanaged<Start>.fromOpaque(context!).takeRetainedValue()
                bulkhead_name_thread(start.name)
                bulkhead_prepare_thread_for_crash()
                start.body()
                return nil
            }, start.toOpaque())
        guard result == 0 else {
            start.release()
            munmap(stack, stackBytes)
            throw SystemError(call: "pthread_create", number: result)
        }
    }

    /// `clock_nanosleep(2)`. It may return early.
    package static func sleep(until instant: Instant) {
        let (seconds, rest) = instant.nanoseconds.quotientAndRemainder(dividingBy: 1_000_000_000)
        var time = timespec(tv_sec: Int(seconds), tv_nsec: Int(rest))
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, nil)
    }
}

/// A POSIX semaphore. Unchecked because `sem_t` does its own locking, at an address that must not change.
package final class Semaphore: @unchecked Sendable {
    private let raw: UnsafeMutablePointer<sem_t> = .allocate(capacity: 1)

    package init() { sem_init(raw, 0, 0) }

    deinit {
        sem_destroy(raw)
        raw.deallocate()
    }

    package func signal() { sem_post(raw) }

    package func wait() { while sem_wait(raw) != 0 {} }
}

extension Thread {
    package static var isMain: Bool { bulkhead_is_main_thread() }
}
