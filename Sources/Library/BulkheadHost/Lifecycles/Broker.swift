internal import BulkheadDiscovery
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadPeers
internal import BulkheadRuntime
internal import BulkheadSystem
internal import BulkheadTrust
internal import Synchronization

/// Starts helpers of other points for one helper, as far as its permissions go, and ends them with it. It plays the part
/// that a unit's supervisor plays for a host. docs/wire.md has the messages.
final class Broker: Sendable {
    /// How many more processes one of the host's helpers may have started for it, and for those in turn.
    final class Budget: Sendable {
        fileprivate let left: Atomic<Int> = Atomic(32)
    }

    private final class Callee: Sendable {
        let control: Socket
        let watch: Lock<Poller.Watch?> = Lock(nil)

        init(control: consuming Socket) { self.control = control }

        deinit { control.discard() }
    }

    private struct State {
        /// Nil once it is closed.
        var watch: Poller.Watch?
        var running: [ObjectIdentifier: LaunchedProcess] = [:]
    }

    let closed: Promise<Void> = Promise()
    private let client: HelperDescription
    /// What it was started from, which an upgrade may since have replaced.
    private let clientFile: OpenFile?
    private let socket: Socket
    private let budget: Budget
    private let loop: EventLoop
    private let state: Lock<State> = Lock(State())

    /// Launches any helper for a client with this signer, with a broker if its permissions call for one.
    static func launch(
        _ helper: HelperDescription, for signer: Signer?, by launcher: Launcher, with inputs: LaunchInputs,
        budget: Budget? = nil, loop: EventLoop
    ) throws(BulkheadError) -> LaunchedProcess {
        HostExit.prepare()
        var inputs = inputs
        inputs.signers = signers(of: helper, for: signer, isBrokered: budget != nil)
        return try attach(to: helper, inputs, budget: budget, loop: loop) {
            try launcher.launch(helper, with: $0, loop: loop)
        }
    }

    /// What a helper is told of who has signed it and its client.
    static func signers(of helper: HelperDescription, for client: Signer?, isBrokered: Bool = false) -> String {
        if !isBrokered, DynamicCaller.isGateway.load(ordering: .relaxed) { return Handover.gatewaySigners }
        let helperKey = helper.signingKey ?? (try? Signer(ofFileAt: helper.executable))?.key
        return Signers(helperKey: helperKey, client: client).description
    }

    /// Has `start` make the process, and gives that a broker if its permissions call for one.
    static func attach(
        to helper: HelperDescription, _ inputs: LaunchInputs, budget: Budget? = nil, loop: EventLoop,
        start: (LaunchInputs) throws -> LaunchedProcess
    ) throws(BulkheadError) -> LaunchedProcess {
        var inputs = inputs
        do {
            guard helper.policy.permissions.contains(where: { $0.point != nil }), Inheritance.broker == nil
            else {
                return try start(inputs)
            }
            var ends = try DescriptorPair.sockets()
            inputs.broker = ends.numbers.second
            let broker = try Broker(
                for: helper, socket: Socket(ends.takeFirst()), budget: budget ?? Budget(), loop: loop)
            defer { extendLifetime(ends) }
            let process = try start(inputs)
            process.ending.observe { _ in broker.close() }
            return process
        } catch {
            throw BulkheadError(launching: helper.name, cause: error)
        }
    }

    init(for client: HelperDescription, socket: consuming Socket, budget: Budget, loop: EventLoop) throws(SystemError) {
        self.socket = socket
        clientFile = try? OpenFile(Descriptor(reading: client.executable))
        (self.client, self.budget, self.loop) = (client, budget, loop)
        try state.withLock { state throws(SystemError) in
            state.watch = try loop.poller.watch(self.socket.descriptor) { _ in self.read() }
        }
    }

    deinit { socket.discard() }

    private func close() {
        let (watch, running) = state.withLock { ($0.watch.take(), exchange(&$0.running, with: [:])) }
        if let watch { loop.poller.cancel(watch) }
        for process in running.values { process.kill() }
        closed.fulfill(())
    }

    /// One request is served at a time, so a flood of them waits in the socket.
    private func read() {
        var bytes = [UInt8](repeating: 0, count: 256)
        var extras: Socket.Extras?
        let received = bytes.withUnsafeMutableBytes { try? socket.receive(into: $0, extras: &extras) }
        if received == .nothingYet { return }
        guard case .bytes(let count) = received, let files = extras?.descriptors, files.count == 2 else {
            return close()
        }
        let point = String(decoding: bytes.prefix(count), as: UTF8.self)
        setReading(false)
        BlockingPool.run(.launch) { [self] in
            serve(point, control: files[0], socket: files[1])
            setReading(true)
        }
    }

    private func setReading(_ isOn: Bool) {
        state.withLock { $0.watch.map { loop.poller.change($0, reading: isOn) } } ?? ()
    }

    private func serve(_ point: String, control: OpenFile, socket: OpenFile) {
        guard socket.isUnixStream, let callee = try? Callee(control: Socket(received: control)) else { return close() }
        let process: LaunchedProcess
        do {
            guard budget.left.subtract(1, ordering: .relaxed).newValue >= 0 else {
                throw BulkheadError(code: .overloaded, message: "It has too many helpers running for this one.")
            }
            process = try start(point, socket: socket)
        } catch {
            budget.left.add(1, ordering: .relaxed)
            _ = try? callee.control.send(ProcessEnding(failure: BulkheadError(launching: point, cause: error)).report)
            return
        }
        let isWanted = state.withLock { state in
            state.running[ObjectIdentifier(callee)] = process
            return state.watch != nil
        }
        // The client says nothing here, so this is a hang-up: it wants the helper gone.
        let watch = try? loop.poller.watch(callee.control.descriptor) { [loop] _ in
            process.kill()
            callee.watch.withLock { $0.map { loop.poller.change($0, reading: false) } } ?? ()
        }
        callee.watch.withLock { $0 = watch }
        if !isWanted || watch == nil { process.kill() }
        process.layers.observe { try? callee.control.send("layers \($0)\n") }
        process.stale.observe { [weak callee] in try? callee?.control.send("stale\n") }
        process.ending.observe { [self] ending in
            if let watch = callee.watch.withLock({ $0.take() }) { loop.poller.cancel(watch) }
            _ = state.withLock { $0.running.removeValue(forKey: ObjectIdentifier(callee)) }
            budget.left.add(1, ordering: .relaxed)
            _ = try? callee.control.send(ending.report)
        }
    }

    private func definition(of identifier: String) throws(BulkheadError) -> PointRecord {
        if let found = StandInHost.current.withLock({ $0?.points.first { $0.identifier == identifier } }) {
            return found
        }
        return try OwnManifest.point(identifier)
    }

    private func clientDescription(for identifier: String) throws -> ClientDescription {
        var clientDescription = ClientDescription(
            client: client.binding.bundleIdentifier, permissions: client.policy.permissions)
        let stock = StockHelper.serving(identifier)
        if stock?.isPerApp == true {
            (clientDescription.app, clientDescription.signingKey) = (
                try definition(of: client.binding.point).bundleIdentifier, client.signingKey
            )
            clientDescription.digest = try clientFile.map {
                try FileDigest.digest(ofFile: "/proc/self/fd/\($0.number)")
            }
        }
        if stock?.needsAuthorities == true, let path = CurrentProcess.environmentValue("SSL_CERT_FILE"),
            !path.isEmpty
        {
            clientDescription.authorities = try Files.contents(of: path, limit: 16 << 20).map {
                String(decoding: $0, as: UTF8.self)
            }
        }
        return clientDescription
    }

    private func start(_ identifier: String, socket: OpenFile) throws -> LaunchedProcess {
        let stock = StockHelper.serving(identifier)
        guard client.policy.permissions.contains(where: { $0.point == identifier }) else {
            let permission =
                stock.map { "\($0.permissionName)(…)" } ?? "UsePoint(\(identifier.debugDescription), reason:)"
            throw BulkheadError(
                code: .permissionDenied, message: "'\(client.name)' doesn't have the permission \(permission).")
        }
        let (point, identity): (PointRecord, AppExtensionIdentity)
        do {
            point = try definition(of: identifier)
            if let host = StandInHost.current.withLock({ $0 }) {
                identity = try
                    (host.usesUnits ? HelperSearch(installedFor: point) : HelperSearch(for: point, host: host.path))
                    .only()
            } else {
                identity = try HelperSearch(for: point).only()
            }
        } catch {
            guard let stock, [.undefinedPoint, .helperNotFound].contains(error.code) else { throw error }
            throw BulkheadError(
                code: .helperNotFound, message: "Its target must depend on the products \(stock.products).")
        }
        let clientDescription = try clientDescription(for: identifier)
        let file = try OpenFile.holding(canonicalJSON(clientDescription))
        defer { extendLifetime((file, socket)) }
        var inputs = LaunchInputs(socket: socket.number)
        inputs.clientDescription = file.number
        let signer = clientFile.flatMap { try? Signer(of: $0, at: client.executable, key: client.signingKey) }
        let process = try Upgrade.waitOut(of: identity.executable, isSeparate: identity.isSeparate) { _ in
            var helper = try identity.admit(to: point)
            helper.tenant = clientDescription.app
            helper.tighterLimits = HelperRegistry.of(point: identifier).limits(for: identity)
            return try Self.launch(
                helper, for: signer, by: .choose(for: helper), with: inputs, budget: budget, loop: loop)
        }
        guard identity.isSeparate else { return process }
        let subscription = try? PointWatcher.subscribe(to: point) { state in
            if !state.identities.contains(where: { $0.bundleIdentifier == identity.bundleIdentifier }) {
                process.kill()
            }
        }
        if subscription == nil { process.kill() }
        process.ending.observe { _ in extendLifetime(subscription) }
        return process
    }
}
