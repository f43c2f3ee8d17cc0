internal import BulkheadManifest

extension Permission {
    static let attributes: [String] = [
        "ReadPath", "WritePath", "StateFolder", "ChosenFolder", "EnvironmentVariable", "Credential", "Network",
        "FetchHost", "UsePoint", "RuntimeFolder", "VaultGroup", "TemporaryFolder", "LoadableModules", "Fonts",
        "UnixSocket", "ProgramFolder", "ChosenFile",
    ]

    /// Nil if the call is not a permission.
    init?(_ call: BuilderCall) throws(Problem) {
        func named(_ kind: Kind, _ example: String) throws(Problem) -> Permission {
            try call.requireLabels(["_", "reason"], example: "\(call.name)(\"\(example)\", reason: \"why\")")
            return Permission(kind, try call.string(), reason: try call.reason())
        }
        func bare(_ kind: Kind) throws(Problem) -> Permission {
            try call.requireLabels(["reason"], example: "\(call.name)(reason: \"why\")")
            return Permission(kind, reason: try call.reason())
        }
        switch call.name {
        case "ReadPath": self = try named(.readPath, "/usr/share/fonts")
        case "WritePath": self = try named(.writePath, "~/Notes")
        case "ProgramFolder": self = try named(.programFolder, "/opt/pandoc")
        case "EnvironmentVariable":
            try call.allowLabels("_", "value", "reason", example: "EnvironmentVariable(\"NO_COLOR\", reason: \"why\")")
            self.init(.environmentVariable, try call.string(), reason: try call.reason())
            if call.argument("value") != nil { value = try call.string("value") }
        case "LoadableModules": self = try named(.loadableModules, "/usr/lib/*/vips-modules-*")
        case "UnixSocket": self = try named(.unixSocket, "/run/clamav/clamd.ctl")
        case "TemporaryFolder": self = try bare(.temporaryFolder)
        case "Fonts": self = try bare(.fonts)
        case "Credential": self = try named(.credential, "api-token")
        case "UsePoint": self = try named(.extensionPoint, "org.example.app.decoder")
        case "StateFolder": self = try bare(.stateFolder)
        case "RuntimeFolder": self = try bare(.runtimeFolder)
        case "VaultGroup":
            try call.allowLabels("_", "signedBy", "reason", example: "VaultGroup(\"org.example.app\", reason: \"why\")")
            self.init(.vaultGroup, try call.string(), reason: try call.reason())
            if call.argument("signedBy") != nil { signers = try call.strings("signedBy") }
        case "Network": self = try bare(.network)
        case "ChosenFolder":
            try call.allowLabels("_", "writable", "reason", example: "ChosenFolder(\"project\", reason: \"why\")")
            let name = call.argument("_") == nil ? "" : try call.string()
            self.init(
                try call.isTrue("writable") ? .writeChosenFolder : .readChosenFolder, name, reason: try call.reason())
        case "ChosenFile":
            try call.allowLabels("_", "writable", "reason", example: "ChosenFile(\"dictionary\", reason: \"why\")")
            self.init(
                try call.isTrue("writable") ? .writeChosenFile : .readChosenFile, try call.string(),
                reason: try call.reason())
        case "FetchHost":
            try call.allowLabels(
                "_", "allowsPlainHTTP", "pins", "reason", example: "FetchHost(\"api.example.org\", reason: \"why\")")
            self.init(.fetchHost, try call.string().lowercased(), reason: try call.reason())
            if try call.isTrue("allowsPlainHTTP") { allowsPlainHTTP = true }
            if call.argument("pins") != nil, case let given = try call.strings("pins"), !given.isEmpty { pins = given }
        default: return nil
        }
        if let flaw { throw call.problem(flaw) }
    }
}

extension [Permission] {
    mutating func add(_ permission: Permission, from call: BuilderCall) throws(Problem) {
        guard !contains(where: { $0.kind == permission.kind && $0.subject == permission.subject }) else {
            throw call.problem("this '\(call.name)' appears twice; remove one")
        }
        let chosen = filter { $0.choice != nil }
        if permission.choice != nil, !permission.subject.isEmpty,
            chosen.contains(where: { $0.subject == permission.subject })
        {
            throw call.problem("another chosen file or folder is named '\(permission.subject)'; rename one")
        }
        if permission.choice != nil, chosen.count == Permission.mostChosenPaths {
            throw call.problem(
                "a helper can have \(chosen.count) chosen files and folders; grant a folder in place of several")
        }
        append(permission)
    }
}
