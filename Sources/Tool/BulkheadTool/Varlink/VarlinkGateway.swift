internal import Bulkhead
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// Answers varlink's calls by making them to a helper, as that helper's host.
struct VarlinkGateway: Sendable {
    /// An error reply.
    private struct Refusal: Error {
        let name: String
        let parameters: Parameters

        static func standard(_ name: String, _ parameters: [String: String] = [:]) -> Refusal {
            Refusal(name: "\(VarlinkName.service).\(name)", parameters: record(parameters.mapValues { .text($0) }))
        }
    }

    private struct Call {
        var method: String = ""
        var parameters: JSON = .null
        var flags: Set<String> = []
        var files: [SharedFile]

        init(_ message: VarlinkConnection.Message) throws {
            files = message.files
            guard let entries = try JSON(parsing: message.bytes).entries(limit: 65), entries.count <= 64 else {
                throw UsageError("A call must be a JSON object with at most 64 keys.")
            }
            for (key, value) in entries {
                switch (key, try value.token) {
                case ("method", .text(let name)): method = name
                case ("parameters", .record): parameters = value
                case ("parameters", .null), (_, .boolean(false)): break
                case (let flag, .boolean(true)): flags.insert(flag)
                case ("method", _), ("parameters", _): throw Refusal.standard("InvalidParameter", ["parameter": key])
                default: break
                }
            }
        }
    }

    /// Writes a reply's record of parameters.
    private typealias Parameters = @Sendable (inout JSONWriter) throws -> Void
    private typealias Sending = @Sendable (Parameters, _ files: [SharedFile], _ continues: Bool) async throws -> Void

    private static func record(_ fields: [String: DynamicValue]) -> Parameters { { $0.write(.record(fields)) } }

    private static func record(of value: Reply, as type: ValueType, named name: String) -> Parameters {
        { try $0.writeParameters(value, as: type, named: name) }
    }

    private static let serviceDescription: String = """
        # Says what this socket serves.
        interface org.varlink.service

        method GetInfo() -> (vendor: string, product: string, version: string, url: string, interfaces: []string)

        method GetInterfaceDescription(interface: string) -> (description: string)

        error InterfaceNotFound (interface: string)

        error MethodNotFound (method: string)

        error MethodNotImplemented (method: string)

        error InvalidParameter (parameter: string)

        error PermissionDenied ()

        error ExpectedMore ()

        """

    let helper: ChosenHelper
    let interface: VarlinkInterface

    var limits: Limits { helper.point.policy.limits }

    /// Serves one client until it goes, a call at a time. It blocks.
    func serve(_ connection: VarlinkConnection) {
        let caller = helper.makeCaller()
        do {
            while let message = try connection.next() {
                let call = try Call(message)
                // The answer is written on this client's own thread, so a client that doesn't read holds up no other.
                try CallingThreadExecutor.run {
                    await withTaskGroup { group in
                        group.addTask { await answer(call, by: caller, on: connection) }
                        if !call.flags.contains("oneway") { group.addTask { await connection.waitForHangUp() } }
                        await group.next()
                        group.cancelAll()
                    }
                }
            }
        } catch {
            refuse(error, on: connection)
        }
    }

    private func answer(_ call: Call, by caller: DynamicCaller, on connection: VarlinkConnection) async {
        let isOneWay = call.flags.contains("oneway")
        // A caller that has its answer finds in its pipes what the helper wrote.
        @Sendable func settlePipes() async {
            let pipes = PipeRelay.pipes(among: call.files.compactMap { try? $0.opened() })
            if !pipes.isEmpty { await PipeRelay.settle(pipes, by: .now + helper.point.policy.callTimeout) }
        }
        do {
            try await perform(call, by: caller) { parameters, files, continues in
                await settlePipes()
                guard !isOneWay else { return }
                try connection.send(continues: continues, files: files, parameters: parameters)
            }
        } catch {
            await settlePipes()
            if !isOneWay { refuse(error, on: connection) }
        }
    }

    func refuse(_ error: any Error, on connection: VarlinkConnection) {
        let own = error as? BulkheadError
        let code = own?.code ?? (error is UsageError ? .decodingFailed : .systemFailure)
        let message = (error as? UsageError)?.description ?? "\(error)"
        let refusal =
            error as? Refusal
            ?? (code == .peerRefused
                ? .standard("PermissionDenied")
                : Refusal(
                    name: "\(interface.name).\(VarlinkInterface.failureName)",
                    parameters: Self.record([
                        "code": .text(code.description), "message": .text(message.readableBySystemd),
                    ])))
        do { try connection.send(error: refusal.name, parameters: refusal.parameters) } catch let failure {
            // The helper's error may hold what varlink can't, and the client needs an answer all the same.
            if error is Refusal { refuse(failure, on: connection) }
        }
    }

    private func perform(_ call: Call, by caller: DynamicCaller, reply: Sending) async throws {
        let name = call.method.split(separator: ".").last.map(String.init) ?? ""
        let owner = String(call.method.dropLast(name.count + 1))
        if owner == VarlinkName.service { return try await reply(Self.record(describe(name, call)), [], false) }
        guard owner == interface.name else { throw Refusal.standard("InterfaceNotFound", ["interface": owner]) }
        guard let method = interface.methods.first(where: { $0.name == name }) else {
            throw Refusal.standard("MethodNotFound", ["method": call.method])
        }
        guard !call.flags.contains("upgrade"), method.record.unsendableType == nil else {
            throw Refusal.standard("MethodNotImplemented", ["method": call.method])
        }
        if let refusal = method.record.objectRefusal { throw BulkheadError(code: .encodingFailed, message: refusal) }
        let type = interface.types[method.record.result]
        if case .stream = type.form, !call.flags.contains("more") || call.flags.contains("oneway") {
            throw Refusal.standard("ExpectedMore")
        }
        func send(_ value: UnreadValue, as type: ValueType, continues: Bool) async throws {
            let files = SentFiles()
            let result = try await Reply(value, passing: files)
            try await reply(Self.record(of: result, as: type, named: "result"), files.all, continues)
        }
        do {
            let result = try await caller.call(
                method.record, limits: limits, timeout: helper.point.policy.callTimeout
            ) { try writeArguments(of: call, for: method, to: $0) }
            guard case .stream(let element) = type.form, let stream = try result.stream() else {
                return try await method.record.result == nil
                    ? reply(Self.record([:]), [], false) : send(result, as: type, continues: false)
            }
            for try await item in stream { try await send(item, as: element, continues: true) }
            try await reply(Self.record([:]), [], false)
        } catch let error as DynamicError {
            guard let name = interface.errorNames[error.typeName] else {
                throw BulkheadError(code: .remote, message: error.text)
            }
            let (value, type) = (try await Reply(error.value), interface.types[error.typeName])
            if let fields = interface.fields(ofError: error.typeName) {
                throw Refusal(name: "\(interface.name).\(name)") {
                    try $0.writeParameters(value, as: fields, ofError: name)
                }
            }
            throw Refusal(
                name: "\(interface.name).\(name)", parameters: Self.record(of: value, as: type, named: "value"))
        }
    }

    private func writeArguments(of call: Call, for method: VarlinkInterface.Method, to writer: _WireWriter) throws {
        let given = try call.parameters.entries(limit: method.parameterNames.count + 1) ?? []
        if let stray = given.first(where: { !method.parameterNames.contains($0.key) }) {
            throw Refusal.standard("InvalidParameter", ["parameter": stray.key])
        }
        var converter = ArgumentConverter(types: interface.types, files: .sent(call.files), writer: writer)
        for (name, parameter) in zip(method.parameterNames, method.record.parameters) {
            do {
                try converter.write(
                    given.first { $0.key == name }?.value, as: interface.types[parameter.type], named: name)
            } catch is UsageError {
                throw Refusal.standard("InvalidParameter", ["parameter": name])
            }
        }
    }

    private func describe(_ method: String, _ call: Call) throws -> [String: DynamicValue] {
        let descriptions = [VarlinkName.service: Self.serviceDescription, interface.name: interface.description]
        switch (method, try call.parameters.entries(limit: 64)?.first { $0.key == "interface" }?.value.token) {
        case ("GetInfo", _):
            return [
                "vendor": .text(helper.point.bundleIdentifier),
                "product": .text(helper.identity.localizedName.readableBySystemd),
                "version": .text(helper.executable.buildID ?? ""), "url": .text(""),
                "interfaces": .list([.text(VarlinkName.service), .text(interface.name)]),
            ]
        case ("GetInterfaceDescription", .text(let name)?):
            guard let text = descriptions[name] else {
                throw Refusal.standard("InterfaceNotFound", ["interface": name])
            }
            return ["description": .text(text)]
        case ("GetInterfaceDescription", _): throw Refusal.standard("InvalidParameter", ["parameter": "interface"])
        default: throw Refusal.standard("MethodNotFound", ["method": call.method])
        }
    }
}
