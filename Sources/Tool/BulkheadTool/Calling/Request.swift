internal import BulkheadManifest
internal import BulkheadRuntime

/// The one method that a name and some JSON arguments can mean, with the arguments as it takes them.
struct Request {
    let point: String
    let method: InterfaceRecord.Method
    private(set) var warnings: [String] = []
    let types: TypeTable
    /// One for each parameter, or nil if it is left out.
    private let values: [JSON?]

    /// `name` is bare, has labels, or has labels and then the signature.
    init(_ name: String, arguments: JSON, among interfaces: [InterfaceRecord], types: [MessageTypeRecord])
        throws
    {
        let all = interfaces.flatMap { interface in interface.methods.map { (point: interface.point, method: $0) } }
        let wanted = name.filter { $0 != " " }
        let named = all.filter {
            [$0.method.baseName, $0.method.name, $0.method.name + $0.method.signature].contains {
                $0 == name || $0 == wanted
            }
        }
        guard !named.isEmpty else {
            throw UsageError("There is no method '\(name)'. These exist:\n\(Self.list(all.map(\.method.declaration)))")
        }

        var (fits, mistakes): ([Request], [String]) = ([], [])
        for (point, method) in named {
            if let refusal = method.objectRefusal {
                guard named.count > 1 else { throw UsageError(refusal) }
                mistakes.append(refusal)
                continue
            }
            do {
                let table = TypeTable(types.filter { $0.point == point })
                fits.append(try Request(point: point, method: method, arguments: arguments, types: table))
            } catch let error as UsageError {
                mistakes.append("\(method.declaration): \(error.description)")
            }
        }
        guard let first = fits.first else { throw UsageError("The arguments don't fit.\n\(Self.list(mistakes))") }
        guard fits.allSatisfy({ $0.point == first.point }) else {
            throw UsageError(
                "Several of the host's points have '\(name)'. Name the helper's executable in place of the host's.")
        }
        let forms = Set(fits.map { $0.method.name + $0.method.signature }).sorted()
        guard forms.count == 1 else {
            throw UsageError("'\(name)' could mean several methods. Write one of:\n\(Self.list(forms))")
        }
        self = first
    }

    /// Checks that the arguments fit. The point's limits apply when they are sent.
    private init(point: String, method: InterfaceRecord.Method, arguments: JSON, types: TypeTable) throws {
        self.point = point
        self.method = method
        self.types = types
        values = try Self.values(for: method.parameters, in: arguments)
        var limits = Limits()
        (limits.messageBytes, limits.nesting) = (1 << 40, 1024)
        var warnings: [String] = []
        _ = try _WireWriter.body(limits: limits) { warnings = try write(to: $0, files: .checkedPaths) }
        self.warnings = warnings
    }

    /// Opens the files that the arguments name.
    func write(to writer: _WireWriter) throws { _ = try write(to: writer, files: .openedPaths) }

    /// Returns the warnings.
    private func write(to writer: _WireWriter, files: ArgumentConverter.FileSource) throws -> [String] {
        var converter = ArgumentConverter(types: types, files: files, writer: writer)
        for (parameter, value) in zip(method.parameters, values) {
            try converter.write(value, as: types[parameter.type], named: parameter.name)
        }
        return converter.warnings
    }

    private static func values(for parameters: [Field], in arguments: JSON) throws(UsageError) -> [JSON?] {
        if let entries = try arguments.entries(limit: parameters.count + 1) {
            for (key, _) in entries {
                let count = parameters.count { $0.name == key }
                guard count > 0 else { throw UsageError("it has no parameter '\(key)'") }
                guard count == 1 else { throw UsageError("it has \(count) parameters '\(key)', so give a JSON array") }
            }
            return parameters.map { parameter in entries.first { $0.key == parameter.name }?.value }
        }
        var rest = arguments
        guard case .list = try rest.next() else { throw UsageError("the arguments must be a JSON object or array") }
        var (given, count) = ([JSON?](repeating: nil, count: parameters.count), 0)
        while try rest.nextElement() {
            let value = try rest.skip()
            if count < given.count { given[count] = value }
            count += 1
        }
        guard count <= given.count else { throw UsageError("it takes \(given.count) arguments, not \(count)") }
        return given
    }

    private static func list(_ lines: [String]) -> String { lines.map { "  " + $0 }.joined(separator: "\n") }
}

extension InterfaceRecord.Method {
    var baseName: String { String(name.prefix { $0 != "(" }) }

    /// Why only a Swift program can call it, if it passes an object or a closure.
    var objectRefusal: String? {
        passedObject.map { "'\(name)' passes '\($0)', and JSON can't stand for an object or a closure." }
    }

    /// Much as the source has it.
    var declaration: String {
        let labels = name.dropFirst(baseName.count + 1).split(separator: ":")
        let list = zip(labels, parameters).map { "\($0 == "_" ? "_ " : "")\($1.name): \($1.type ?? "?")" }
        return "\(baseName)(\(list.joined(separator: ", ")))" + (result.map { " -> \($0)" } ?? "")
    }
}
