internal import BulkheadRuntime
internal import BulkheadSystem
internal import CBulkheadLinux
internal import Dispatch
internal import Glibc

/// This process in its role as a template, which template.h describes.
///
/// Swift's locks keep the ID of each thread that uses them, and the kernel refuses a wrong one. A fork's main thread has the
/// template's ID in that place, so it does nothing but start another thread.
enum Template {
    private static let forksWork: Lock<(@Sendable () -> Void)?> = Lock(nil)

    static func takeRequest() -> Bool { bulkhead_take_template_request() }

    /// Each fork runs `work` on a new thread.
    static func serveForks(_ work: @escaping @Sendable () -> Void) -> Never {
        forksWork.withLock { $0 = work }
        // `dispatchMain` hands the main queue to Dispatch's threads, which a fork starts only if it uses that queue. It then
        // ends the main thread as far as to run these destructors, in the order in which their keys were made.
        var key = pthread_key_t()
        pthread_key_create(&key) { _ in
            bulkhead_serve_forks()
            do { try Thread.start(name: "bulkhead", Template.forksWork.withLock { $0! }) } catch {
                HelperProcess.fail("Can't set up the fork: \(error).")
            }
        }
        pthread_setspecific(key, UnsafeRawPointer(bitPattern: 1))
        dispatchMain()
    }
}
