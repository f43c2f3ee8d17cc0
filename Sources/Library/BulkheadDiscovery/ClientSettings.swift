package import BulkheadLaunch
package import BulkheadManifest
package import BulkheadSystem

/// What a host has chosen at run time for the helpers of one client, within what their definition allows.
package struct ClientSettings: Hashable, Sendable {
    /// In the order of their names.
    package var paths: [ChosenPath] = []
    package var limits: Resources = Resources()

    package var isEmpty: Bool { paths.isEmpty && limits == Resources() }
}

extension AppExtensionIdentity {
    /// Returns an identity for the same helper that also has access to a folder and everything beneath it.
    ///
    /// The helper finds the folder with ``Granted/chosenPath(_:)`` or, if it has no name, in ``Granted/chosenFolder``.
    /// Each client that you make with the result has separate processes, so no other client's helper gets the folder.
    /// Those processes count towards the point's one cap on processes. The folder is read-only unless you pass `writable`.
    ///
    /// A client with settings of its own gets spare processes from `startHelper()` or its second call on, and they end
    /// with the client. Only a host can choose settings: in a helper, this method throws `misuse`.
    ///
    /// - Throws: ``BulkheadError`` with the code `permissionDenied` if the helper has no `ChosenFolder` permission of
    ///   this name that allows this access, or `systemFailure` if the folder doesn't exist.
    public func granting(folder path: String, as name: String = "", writable: Bool = false) throws
        -> AppExtensionIdentity
    {
        try granting(path, as: name, isFolder: true, isWritable: writable)
    }

    /// Returns an identity for the same helper that also has access to a file.
    ///
    /// The helper finds the file with ``Granted/chosenPath(_:)``. Each client that you make with the result has separate
    /// processes, which count towards the point's one cap on processes. The file is read-only unless you pass `writable`.
    ///
    /// If the file is later replaced, so is the helper. See ``granting(folder:as:writable:)`` for spare processes.
    ///
    /// - Throws: ``BulkheadError`` with the code `permissionDenied` if the helper has no `ChosenFile` permission of this
    ///   name that allows this access, or `systemFailure` if the path doesn't lead to a regular file.
    public func granting(file path: String, as name: String, writable: Bool = false) throws -> AppExtensionIdentity {
        try granting(path, as: name, isFolder: false, isWritable: writable)
    }

    /// Returns an identity for the same helper whose processes have stricter resource limits than its point's.
    ///
    /// A limit that you leave out stays as it is. Each client that you make with the result has separate processes, which
    /// count towards the point's one cap on processes.
    ///
    /// - Throws: ``BulkheadError`` with the code `misuse` if a limit is out of range, or looser than the definition's or
    ///   than this identity's. A `.shared` point always throws that error, because its helper serves other hosts too.
    public func tighteningLimits(
        memoryMebibytes: Int? = nil, cpuSeconds: Int? = nil, openFiles: Int? = nil, fileSizeMebibytes: Int? = nil,
        threads: Int? = nil, processes: Int? = nil, temporaryDiskMebibytes: Int? = nil
    ) throws -> AppExtensionIdentity {
        var point = try pointOfHost()
        point.policy.resources = point.policy.resources.intersection(settings.limits)
        let limits = try point.tighterLimits(
            memoryMebibytes, cpuSeconds, openFiles, fileSizeMebibytes, threads, processes, temporaryDiskMebibytes)
        var copy = self
        copy.settings.limits = settings.limits.intersection(limits)
        return copy
    }

    private func granting(_ path: String, as name: String, isFolder: Bool, isWritable: Bool) throws
        -> AppExtensionIdentity
    {
        let point = try pointOfHost()
        let chosen: ChosenPath
        do { chosen = try ChosenPath(name, path: path, isFolder: isFolder, isWritable: isWritable) } catch {
            throw BulkheadError(failedTo: "grant the \(isFolder ? "folder" : "file") '\(path)'", cause: error)
        }
        var copy = self
        copy.settings.paths = (settings.paths.filter { $0.name != name } + [chosen]).sorted { $0.name < $1.name }
        _ = try copy.description(for: point)
        guard copy.settings.paths.count <= Permission.mostChosenPaths else {
            throw BulkheadError(
                code: .misuse, message: "A helper can have \(Permission.mostChosenPaths) chosen files and folders.")
        }
        return copy
    }

    private func pointOfHost() throws(BulkheadError) -> PointRecord {
        guard Inheritance.broker == nil else {
            throw BulkheadError(
                code: .misuse,
                message: "A helper can't choose another helper's paths or limits, because its host starts that one.")
        }
        return try OwnManifest.point(extensionPointIdentifier)
    }
}

extension PointRecord {
    /// Checks a host's limits against the definition's. The arguments are those of `tighteningLimits`.
    package func tighterLimits(
        _ memory: Int?, _ processor: Int?, _ openFiles: Int?, _ fileSize: Int?, _ threads: Int?, _ processes: Int?,
        _ temporaryDisk: Int?
    ) throws(BulkheadError) -> Resources {
        guard policy.lifecycle != .shared else {
            throw BulkheadError(
                code: .misuse,
                message: "'\(identifier)' is shared between hosts, so only its definition or its unit can limit it.")
        }
        func limit(_ value: Int?, _ name: String, _ range: ClosedRange<Int>, _ defined: Int?, shift: Int = 0)
            throws(BulkheadError) -> Int?
        {
            guard let value else { return nil }
            return try checked(value, name, in: range.lowerBound...(defined.map { $0 >> shift } ?? range.upperBound))
                << shift
        }
        let defined = policy.resources
        var limits = Resources()
        limits.memoryBytes = try limit(
            memory, "memoryMebibytes", Resources.memoryMebibytes, defined.memoryBytes, shift: 20)
        limits.processorSeconds = try limit(
            processor, "cpuSeconds", Resources.processorSeconds, defined.processorSeconds)
        limits.openFiles = try limit(openFiles, "openFiles", Resources.openFiles, defined.openFiles)
        limits.fileBytes = try limit(
            fileSize, "fileSizeMebibytes", Resources.fileMebibytes, defined.fileBytes, shift: 20)
        limits.threads = try limit(threads, "threads", Resources.threads, defined.threads)
        limits.processes = try limit(processes, "processes", Resources.processes, defined.processes)
        limits.temporaryBytes = try limit(
            temporaryDisk, "temporaryDiskMebibytes", Resources.fileMebibytes, defined.temporaryBytes, shift: 20)
        return limits
    }

    package func checked(_ value: Int, _ name: String, in range: ClosedRange<Int>) throws(BulkheadError) -> Int {
        if range.contains(value) { return value }
        throw BulkheadError(
            code: .misuse,
            message:
                "\(name) must be from \(range.lowerBound) to \(range.upperBound) for '\(identifier)', not \(value).")
    }
}
