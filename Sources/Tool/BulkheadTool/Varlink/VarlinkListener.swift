internal import BulkheadSystem
internal import Glibc

/// Accepts a gateway's clients, and serves each on a thread of its own. When there is no room for a new client, the one that
/// has been idle longest makes way.
final class VarlinkListener: Sendable {
    /// What a new thread is handed.
    private final class Job {
        let run: () -> Void

        init(_ run: @escaping @Sendable () -> Void) { self.run = run }
    }

    /// JSON is converted by recursion, up to 512 levels deep.
    private static let stackBytes: Int = 8 << 20

    private let gateway: VarlinkGateway
    /// Half of the descriptors are left for helpers and for the files in calls.
    private let mostClients: Int = min(DescriptorTable().limit / 2, 4096)
    private let clients: Lock<[ObjectIdentifier: VarlinkConnection]> = Lock([:])

    init(_ gateway: VarlinkGateway) { self.gateway = gateway }

    func accept(on listener: OpenFile) -> Never {
        _ = fcntl(listener.number, F_SETFL, 0)
        while true {
            do throws(SystemError) {
                let socket = try Socket(inherited: systemCall("accept") { Glibc.accept(listener.number, nil, nil) })
                admit(VarlinkConnection(socket, limits: gateway.limits))
            } catch {
                CurrentProcess.warn("Can't take a client: \(error).")
                if error.number == EMFILE { _ = dismissLongestIdle() }
                usleep(200_000)
            }
        }
    }

    private func admit(_ client: VarlinkConnection) {
        while true {
            let isFull = clients.withLock { $0.count } >= mostClients
            if !isFull, startServing(client) { return }
            guard dismissLongestIdle() else { break }
            // What is lacking is a thread, so the dismissed client's needs time to end.
            if !isFull { usleep(50_000) }
        }
        let message = "The gateway has no room for another client: all \(clients.withLock { $0.count }) are in calls."
        CurrentProcess.warn(message)
        gateway.refuse(BulkheadError(code: .overloaded, message: message), on: client)
    }

    /// Returns false if no client is idle.
    private func dismissLongestIdle() -> Bool {
        let idle = clients.withLock { Array($0.values) }.compactMap { client in
            client.idleSince.map { (client: client, since: $0) }
        }
        guard let client = idle.min(by: { $0.since < $1.since })?.client else { return false }
        forget(client)
        client.stopReceiving()
        CurrentProcess.warn("The gateway has closed the connection that was idle longest, to make room for another.")
        return true
    }

    private func forget(_ client: VarlinkConnection) {
        _ = clients.withLock { $0.removeValue(forKey: ObjectIdentifier(client)) }
    }

    /// Returns false if no thread can be started. `Thread` would not do, since its stacks last as long as the process.
    private func startServing(_ client: VarlinkConnection) -> Bool {
        clients.withLock { $0[ObjectIdentifier(client)] = client }
        var attributes = pthread_attr_t()
        pthread_attr_init(&attributes)
        defer { pthread_attr_destroy(&attributes) }
        pthread_attr_setstacksize(&attributes, Self.stackBytes)
        pthread_attr_setdetachstate(&attributes, Int32(PTHREAD_CREATE_DETACHED))

        // The new thread takes over this reference. If none starts, it is released below.
        let job = Unmanaged.passRetained(
            Job {
                self.gateway.serve(client)
                self.forget(client)
            })
        var thread = pthread_t()
        let result = pthread_create(
            &thread, &attributes,
            { context in
                Unmanaged<Job>.fromOpaque(context!).takeRetainedValue().run()
                return nil
            }, job.toOpaque())
        guard result != 0 else { return true }
        job.release()
        forget(client)
        return false
    }
}
