internal import BulkheadManifest
internal import BulkheadRuntime

/// The one method that a name and some JSON arguments can mean, with the arguments as it takes them.
struct Request {
    let point: String
    let method: InterfaceRecord.Method
    let values: [DynamicValue]
    let warnings: [String]

    /// `name` is bare, has labels, or has labels and then the signature.
    init(_ name: String, arguments: JSON, among interfaces: [InterfaceRecord], types: [MessageTypeRecord])
        throws(UsageError)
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
                var converter = ArgumentConverter(types: types.filter { $0.point == point })
                let values = try converter.convert(arguments, for: method)
                fits.append(Request(point: point, method: method, values: values, warnings: converter.warnings))
            } catch {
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

    private init(point: String, method: InterfaceRecord.Method, values: [DynamicValue], warnings: [String]) {
        (self.point, self.method, self.values, self.warnings) = (point, method, values, warnings)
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
