internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSystem
internal import BulkheadTrust

/// What one executable ships with, and what is wrong with that.
struct Audit: Encodable {
    struct Finding: Encodable {
        let name: String
        let message: String
    }

    static let findingNames: [String] = [
        "unconfined", "definition", "missing-helper", "helper-library", "permissions", "signature", "pie", "relro",
        "stack-protector",
        "executable-stack",
        "exposure",
    ]
    /// The highest that `systemd-analyze security` still calls OK.
    private static let largestExposure: Double = 4.9

    let executable: String
    private(set) var point: String?
    private(set) var sandbox: String?
    private(set) var permissions: [Permission] = []
    private(set) var collects: [DataUse] = []
    private(set) var trackingHosts: [String] = []
    private(set) var signature: String = "none"
    /// Nil for a script.
    private(set) var hardening: ELFFile.Hardening?
    /// Of its system unit, from 0 to 10. Nil if `systemd-analyze` can't say.
    private(set) var exposure: Double?
    var findings: [Finding] = []

    /// For a host, `binding` is nil. `isSeparate` says that it ships without its host.
    init(_ file: Executable, binding: BindingRecord?, definition: PointRecord?, isSeparate: Bool) throws {
        (executable, point) = (file.path, binding?.point)
        (collects, trackingHosts) = (binding?.collects ?? [], binding?.trackingHosts ?? [])
        if let binding { try examine(binding, of: file, under: definition) }
        do {
            let found = try file.contents().signature(requiring: definition?.policy.signingKeys)
            signature = found?.summary ?? "none"
            if found == nil, isSeparate, definition?.scope == .open {
                add("signature", "It is not signed, so users have to approve it again after each upgrade.")
            }
        } catch {
            signature = "not valid"
            add("signature", "It fails verification, because \(error).")
        }
        hardening = try ELFFile.open(file.path)?.hardening()
        for check in hardening?.checks ?? [] where !check.isPresent {
            add(check.name, "It was built without \(check.title).")
        }
    }

    private mutating func add(_ name: String, _ message: String) {
        findings.append(Finding(name: name, message: message))
    }

    private mutating func examine(_ binding: BindingRecord, of file: Executable, under definition: PointRecord?) throws
    {
        permissions = binding.permissions ?? []
        guard let definition else {
            return add("definition", "It has no copy of its point's definition. Name its host with --host.")
        }
        sandbox = definition.policy.sandboxName
        if definition.policy.sandbox == .unconfined { add("unconfined", "It has no sandbox.") }
        let policy: Policy
        do { policy = try definition.policy(for: binding) } catch {
            return add("permissions", "It can't run, because \(error).")
        }
        permissions = policy.permissions
        exposure = Self.exposure(
            of: HelperDescription(binding: binding, executable: "/usr/libexec/helper", policy: policy))
        if exposure == nil {
            add("exposure", "Its unit can't be rated. That needs systemd-analyze, from systemd 250 or later.")
        }
        if let exposure, exposure > Self.largestExposure {
            add("exposure", "Its unit's exposure is \(exposure), over \(Self.largestExposure).")
        }
    }

    /// For the unit that `install --system` would write.
    private static func exposure(of helper: HelperDescription) -> Double? {
        let placement = UnitFiles.Placement(
            supervisor: "/usr/libexec/\(UnitFiles.supervisorName)", loaders: [], libraries: [])
        let units = UnitFiles(
            for: helper, scope: .system, placement: placement, access: UnitFiles.Access(users: [], group: nil))
        let base = CurrentProcess.environmentValue("TMPDIR") ?? "/tmp"
        guard let text = try? units.render().last?.text,
            let folder = try? Files.makeUniqueDirectory(startingWith: base + "/bulkhead-audit-")
        else { return nil }
        defer { Files.removeTree(folder) }
        try? Transaction.run { try $0.put(.text(text), at: folder + "/audit.service") }
        let result = try? ChildProcess.runSystemProgram(
            "systemd-analyze", ["security", "--offline=true", "--no-pager", folder + "/audit.service"], environment: [:]
        )
        let line = result?.output.split(separator: "\n").last { $0.contains("Overall exposure level") }
        return line?.split(separator: " ").compactMap { Double($0) }.first
    }

    var text: String {
        var rows = point.map { [["Serves", $0], ["Sandbox", sandbox ?? "unknown"]] } ?? []
        rows += permissions.map(\.row) + collects.map(\.row) + trackingHosts.map { ["Tracks at", $0] }
        rows.append(["Signature", signature])
        let checks = hardening?.checks.map { ($0.isPresent ? "" : "no ") + $0.title }.joined(separator: ", ")
        rows.append(["Hardening", checks ?? "not an ELF file"])
        if point != nil {
            rows.append([
                "Unit's exposure", exposure.map { "\($0) of 10" } ?? "not measured",
            ])
        }
        return table([[executable]]) + "\n"
            + table(rows + findings.map { ["FINDING \($0.name)", $0.message] }, indent: "  ")
    }
}
