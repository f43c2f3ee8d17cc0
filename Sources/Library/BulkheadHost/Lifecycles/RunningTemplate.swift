internal import BulkheadDiscovery
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
internal import BulkheadTrust

/// A template's process, which has been launched and may still be setting itself up.
final class RunningTemplate: Sendable {
    enum Outcome {
        case ready(RunningTemplate)
        /// The helper has to be executed each time, for as long as its executable is this one.
        case unfit(FileSnapshot)
        case failed(BulkheadError)
    }

    let description: HelperDescription
    let launcher: Launcher
    let launched: LaunchedTemplate
    private let files: FileSnapshot
    /// A host may make a new folder at the same path for each client.
    private let chosenPaths: [MarkedPath]

    /// It blocks, for files and for systemd. If it returns nil, it has fulfilled `outcome`.
    static func launch(
        _ identity: AppExtensionIdentity, point: PointRecord, limits: Resources, outcome: Promise<Outcome>,
        loop: EventLoop
    ) -> RunningTemplate? {
        do throws(BulkheadError) {
            return try Upgrade.waitOut(of: identity.executable) { files throws(BulkheadError) in
                var description = try identity.admit(to: point)
                description.tighterLimits = limits
                do { return try RunningTemplate(description, files: files, loop: loop) } catch {
                    guard let unfit = error as? LaunchedTemplate.Unfit else {
                        throw BulkheadError(launching: description.name, cause: error)
                    }
                    outcome.fulfill(giveUp(on: description, unfit, files: files))
                    return nil
                }
            }
        } catch {
            outcome.fulfill(.failed(error))
            return nil
        }
    }

    private init(_ description: HelperDescription, files: FileSnapshot, loop: EventLoop) throws {
        HostExit.prepare()
        self.description = description
        self.files = files
        chosenPaths = description.chosenPaths.map { MarkedPath($0.path, followingLink: true) }
        launcher = try Launcher.choose(for: description)
        launched = try launcher.launchTemplate(
            description, signers: Broker.signers(of: description, for: .own), loop: loop)
    }

    /// Fulfills `outcome`, and kills a template that doesn't become ready.
    func awaitSetUp(_ outcome: Promise<Outcome>, loop: EventLoop) {
        let policy = Debugging.relaxing(description.policy)
        let name = description.name.printable
        let alarm = Alarm()
        loop.timers.set(alarm, at: .now + max(policy.callTimeout, HelperLifetime.leastStartTime)) {
            outcome.fulfill(
                .failed(BulkheadError(code: .launchFailed, message: "The helper '\(name)' took too long to start.")))
        }
        outcome.observe { [process = launched.process] outcome in
            loop.timers.cancel(alarm)
            if case .ready = outcome {} else { process.kill() }
        }
        launched.verdict.observe { [self] verdict in
            switch verdict {
            case .ready:
                if !outcome.fulfill(.ready(self)) { launched.process.kill() }
            case .hasThreads:
                let message =
                    "The helper '\(name)' can't be a template, because its set-up has left a thread running, which its forks "
                    + "would lack. The usual causes are a Task, a DispatchQueue, a call to another point, and a library with a "
                    + "thread pool, such as OpenMP's or GLib's. Move those from prepareProcess() and global initializers to "
                    + "init(), or remove ForkFromTemplate()."
                outcome.fulfill(.failed(BulkheadError(code: .launchFailed, message: message)))
            case .unfit(let unfit):
                outcome.fulfill(Self.giveUp(on: description, unfit, files: files))
            case .ended:
                launched.process.ending.observe { [self] in
                    outcome.fulfill(.failed($0.error(helper: name, limits: description.resources, wasStarting: true)))
                }
            }
        }
    }

    /// Whether a fork of it would be what a new launch would give now.
    func isUpToDate(with files: FileSnapshot, limits: Resources) -> Bool {
        files.hasSameFile(as: self.files) && limits == description.tighterLimits
            && launched.process.stale.current == nil && !chosenPaths.contains(where: \.leadsElsewhere)
    }

    private static func giveUp(on helper: HelperDescription, _ unfit: LaunchedTemplate.Unfit, files: FileSnapshot)
        -> Outcome
    {
        BlockingPool.run(.output) {
            helper.warnOnce("is executed each time, and not forked from a template, because \(unfit.reason).")
        }
        return .unfit(files)
    }
}
