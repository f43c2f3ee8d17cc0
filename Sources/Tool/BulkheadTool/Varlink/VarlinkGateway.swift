internal import Bulkhead
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// Answers varlink's calls by making them to a helper, as that helper's host.
struct VarlinkGateway: Sendable {
    /// An error reply.
    private struct Refusal: Error {
        let name: String
        var parameters: [String: DynamicValue] = [:]

        static func standard(_ name: String, _ parameters: [String: String] = [:]) -> Refusal {
            Refusal(name: "\(serviceName).\(name)", parameters: parameters.mapValues { .text($0) })
        }
    }

    private struct Call {
        var method: String = ""
        var parameters: [(key: String, value: JSON)] = []
        var flags: Set<String> = []
        var files: [SharedFile]

        init(_ message: VarlinkConnection.Message) throws {
            files = message.files
            guard case .record(let entries) = try JSON(parsing: message.bytes) else {
                throw UsageError("A call must be a JSON object.")
            }
            for entry in entries {
                switch entry {
                case ("method", .text(let name)): method = name
                case ("parameters", .record(let given)): parameters = given
                case ("parameters", .null), (_, .boolean(false)): break
                case (let flag, .boolean(true)): flags.insert(flag)
                case ("method", _), ("parameters", _):
                    throw Refusal.standard("InvalidParameter", ["parameter": entry.key])
                default: break
                }
            }
        }
    }

    private typealias Reply =
        @Sendable (_ parameters: [String: DynamicValue], _ files: [SharedFile], _ continues: Bool) async throws -> Void

    private static let serviceName: String = "org.varlink.service"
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

    private var limits: Limits { helper.point.policy.limits }

    /// Serves one client until it goes, a call at a time. It blocks.
    func serve(_ socket: consuming Socket) {
        let connection = VarlinkConnection(socket, limits: limits)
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
            try? connection.send(reply(for: error))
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
                try connection.send(
                    ["parameters": .record(parameters)].merging(continues ? ["continues": .boolean(true)] : [:]) { $1 },
                    files: files)
            }
        } catch {
            await settlePipes()
            if !isOneWay { try? connection.send(reply(for: error)) }
        }
    }

    private func reply(for error: any Error) -> [String: DynamicValue] {
        let own = error as? BulkheadError
        let code = own?.code ?? (error is UsageError ? .decodingFailed : .systemFailure)
        let message = (error as? UsageError)?.description ?? "\(error)"
        let refusal =
            error as? Refusal
            ?? (code == .peerRefused
                ? .standard("PermissionDenied")
                : Refusal(
                    name: "\(interface.name).\(VarlinkInterface.failureName)",
                    parameters: ["code": .text(code.description), "message": .text(message)]))
        return ["error": .text(refusal.name), "parameters": .record(refusal.parameters)]
    }

    private func perform(_ call: Call, by caller: DynamicCaller, reply: Reply) async throws {
        let name = call.method.split(separator: ".").last.map(String.init) ?? ""
        let owner = String(call.method.dropLast(name.count + 1))
        if owner == Self.serviceName { return try await reply(describe(name, call), [], false) }
        guard owner == interface.name else { throw Refusal.standard("InterfaceNotFound", ["interface": owner]) }
        guard let method = interface.methods.first(where: { $0.name == name }) else {
            throw Refusal.standard("MethodNotFound", ["method": call.method])
        }
        guard !call.flags.contains("upgrade"), !method.record.hasEndpoint else {
            throw Refusal.standard("MethodNotImplemented", ["method": call.method])
        }
        if let refusal = method.record.objectRefusal { throw BulkheadError(code: .encodingFailed, message: refusal) }
        let type = interface.type(method.record.result).resolved
        if case .stream = type.form, !call.flags.contains("more") || call.flags.contains("oneway") {
            throw Refusal.standard("ExpectedMore")
        }
        func send(_ value: DynamicValue, as type: ScopedType, continues: Bool) async throws {
            let files = SentFiles()
            let result = try await value.flattened(passing: files).conforming(to: type)
            try await reply(["result": result], files.all, continues)
        }
        do {
            let result = try await caller.call(
                method.record, with: arguments(of: call, for: method), limits: limits,
                timeout: helper.point.policy.callTimeout)
            guard case .stream(let element) = type.form, let stream = result.stream else {
                return try await method.record.result == nil
                    ? reply([:], [], false) : send(result, as: type, continues: false)
            }
            for try await item in stream { try await send(item, as: type.beside(element), continues: true) }
            try await reply([:], [], false)
        } catch let error as DynamicError {
            guard let name = interface.errorNames[error.typeName] else {
                throw BulkheadError(code: .remote, message: error.text)
            }
            let value = try await error.value.flattened().conforming(to: interface.type(error.typeName))
            var parameters = ["value": value]
            if case .structure = VarlinkForm(interface.type(error.typeName)), case .record(let fields) = value {
                parameters = fields
            }
            throw Refusal(name: "\(interface.name).\(name)", parameters: parameters)
        }
    }

    private func arguments(of call: Call, for method: VarlinkInterface.Method) throws -> [DynamicValue] {
        if let stray = call.parameters.first(where: { !method.parameterNames.contains($0.key) }) {
            throw Refusal.standard("InvalidParameter", ["parameter": stray.key])
        }
        var converter = ArgumentConverter(types: interface.types, files: call.files)
        return try zip(method.parameterNames, method.record.parameters).map { name, parameter in
            do throws(UsageError) {
                return try converter.convert(call.parameters.first { $0.key == name }?.value, for: parameter)
            } catch {
                throw Refusal.standard("InvalidParameter", ["parameter": name])
            }
        }
    }

    private func describe(_ method: String, _ call: Call) throws -> [String: DynamicValue] {
        let descriptions = [Self.serviceName: Self.serviceDescription, interface.name: interface.description]
        switch (method, call.parameters.first { $0.key == "interface" }?.value) {
        case ("GetInfo", _):
            return [
                "vendor": .text(helper.point.bundleIdentifier), "product": .text(helper.identity.localizedName),
                "version": .text(helper.executable.buildID ?? ""), "url": .text(""),
                "interfaces": .list([.text(Self.serviceName), .text(interface.name)]),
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
