internal import BulkheadManifest
internal import BulkheadSystem

/// The units that run the `bulkhead` tool beside a helper's own: its broker, and its varlink gateway.
extension UnitFiles {
    var needsBroker: Bool { policy.needsBroker }

    /// Any user may send to it, and only the helper's unit, into which it is bound, can get past its folder.
    var brokerSocket: String { "%t/bulkhead-brokers/\(name.stem)" }

    package var varlinkSocket: String { "\(scope.runtimeFolder)/bulkhead/\(name.stem).varlink" }

    func brokerUnits() throws -> [(name: String, lines: [String])] {
        let socket = [
            "[Unit]", "Description=Socket of the broker for \(title)", "", "[Socket]", "ListenDatagram=\(brokerSocket)",
            "DirectoryMode=0700", "SocketMode=0666", "RemoveOnStop=yes",
        ]
        return [
            ("\(name.stem).broker.socket", socket + unlimitedStarts + ["", "[Install]", "WantedBy=sockets.target"]),
            ("\(name.stem).broker.service", try toolService("broker", titled: "Broker")),
        ]
    }

    func varlinkUnits() throws -> [(name: String, lines: [String])] {
        let path = "%t/bulkhead/\(name.stem).varlink"
        let socket = [
            "[Unit]", "Description=Varlink socket of \(title)", "", "[Socket]", "ListenStream=\(path)",
            "FileDescriptorName=varlink", "Accept=yes", "MaxConnections=256", "RemoveOnStop=yes",
        ]
        // JSON takes many times the room that its values do.
        let memory = "MemoryMax=\((Self.memoryAllowance + 16 * policy.limits.messageBytes) >> 20)M"
        return [
            (
                "\(name.stem).varlink.socket",
                socket + unlimitedStarts + accessLines(for: path) + ["", "[Install]", "WantedBy=sockets.target"]
            ),
            ("\(name.stem).varlink@.service", try toolService("varlink", titled: "Varlink gateway") + [memory]),
        ]
    }

    private func toolService(_ command: String, titled kind: String) throws -> [String] {
        guard let tool = placement.tool else {
            throw UnwritableText(
                description: "a separate extension that is shared can't use other points under systemd")
        }
        try UnitText.requirePlain(tool)
        let words = [tool, command, "--point", helper.binding.point, helper.executable].map { UnitText.word($0) }
        var lines = [
            "[Unit]", "Description=\(kind) for \(title)", "StartLimitIntervalSec=0", "CollectMode=inactive-or-failed",
            "",
        ]
        lines += [
            "[Service]", "Type=exec", "ExecStart=:" + words.joined(separator: " "),
            "Environment=BULKHEAD_LAUNCH=systemd",
        ]
        if !privateFolders.isEmpty {
            lines.append("Environment=" + UnitText.word("LD_LIBRARY_PATH=" + privateFolders.joined(separator: ":")))
        }
        lines += [
            "NoNewPrivileges=yes", "UMask=0077", "RestrictAddressFamilies=AF_UNIX", "RestrictNamespaces=yes",
            "RestrictRealtime=yes", "RestrictSUIDSGID=yes", "LockPersonality=yes", "MemoryDenyWriteExecute=yes",
            "SystemCallArchitectures=native", "SystemCallFilter=@system-service",
            "SystemCallFilter=~@privileged @resources",
            "SystemCallErrorNumber=EPERM",
        ]
        guard scope == .system else { return lines }
        lines.append("# It connects to helpers' sockets, so it runs as someone who may.")
        lines +=
            access.group.map { ["DynamicUser=yes", "SupplementaryGroups=\($0)"] }
            ?? access.users.prefix(1).map { "User=\($0)" }
        lines += [
            "CapabilityBoundingSet=", "PrivateNetwork=yes", "IPAddressDeny=any", "PrivateIPC=yes", "PrivateDevices=yes",
            "PrivateTmp=yes", "ProtectSystem=strict", "ProtectHome=tmpfs", "ProtectProc=invisible", "ProtectClock=yes",
            "ProtectHostname=yes", "ProtectKernelTunables=yes", "ProtectKernelModules=yes", "ProtectKernelLogs=yes",
            "ProtectControlGroups=yes", "DevicePolicy=closed", "InaccessiblePaths=-/run/systemd/private -/run/dbus",
        ]
        return lines
            + unique(ownPaths + [Files.parent(of: tool)]).map { "BindReadOnlyPaths=" + UnitText.word("-" + $0) }
    }
}
