internal import BulkheadSystem
internal import CBulkheadLinux
internal import Glibc

/// This process in its role as a template, which template.h describes.
enum Template {
    /// Whether the launcher wants a template. No program that this process starts is to see that.
    static func takeRequest() -> Bool {
        defer { CurrentProcess.removeEnvironmentValue(BULKHEAD_TEMPLATE_VARIABLE) }
        return CurrentProcess.environmentValue(BULKHEAD_TEMPLATE_VARIABLE) == BULKHEAD_TEMPLATE_VERSION
    }

    /// Returns in each fork, and never in the template.
    static func serveForks(after setUp: @escaping @Sendable () -> Void) throws(SystemError) {
        for number in [Handover.socket, Handover.broker.descriptor] { _ = fcntl(number, F_SETFD, FD_CLOEXEC) }
        // Swift's Mutex keeps its thread's ID, which would be the wrong one in a fork of that thread.
        try Thread.run(name: "bulkhead-setup", setUp)
        bulkhead_serve_forks()
    }
}
