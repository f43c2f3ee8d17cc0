internal import BulkheadRuntime
internal import BulkheadSystem
internal import FoundationEssentials

/// Writes a helper's reply in the form that the varlink description gives its type, and refuses one that doesn't fit that.
/// The helper may have been built from other source than the description, or in another language.
extension JSONWriter {
    /// It gains a step at each level on its way out, so a value that fits costs nothing for its place.
    private struct Misfit: Error {
        var place: Place = Place()
        let problem: String

        init(_ problem: String) { self.problem = problem }

        init(expected: String) { problem = "is not \(expected), as the interface says" }

        /// For a field that a later helper has added. Passing it on would not do, since clients drop what isn't described.
        init(added name: String) {
            place.steps = [.key(name)]
            problem = "is not in the gateway's description. Start the gateway again, from the helper that now answers"
        }
    }

    /// Writes a record that has one field.
    mutating func writeParameters(_ reply: Reply, as type: ValueType, named name: String) throws {
        try explaining(name) { this in
            try this.record { this in
                this.startField(name)
                try this.write(reply.value, in: VarlinkForm(type), of: reply)
            }
        }
    }

    /// Writes the fields of an error that is a struct.
    mutating func writeParameters(_ reply: Reply, as fields: ValueType.Fields, ofError name: String) throws {
        try explaining(name) { try $0.writeStructure(reply.value, as: fields, of: reply) }
    }

    private mutating func explaining(_ name: String, _ body: (inout JSONWriter) throws -> Void) throws {
        do { try at(.key(name), body) } catch let misfit as Misfit {
            throw BulkheadError(
                code: .encodingFailed, message: "The helper has answered, but '\(misfit.place)' \(misfit.problem).")
        }
    }

    private mutating func at(_ step: @autoclosure () -> Place.Step, _ body: (inout JSONWriter) throws -> Void) throws {
        do { try body(&self) } catch var misfit as Misfit {
            misfit.place.steps.insert(step(), at: 0)
            throw misfit
        }
    }

    private mutating func write(_ value: UnreadValue, in form: VarlinkForm, of reply: Reply) throws {
        try write(reply.part(for: value), in: form, of: reply)
    }

    private mutating func write(_ part: Reply.Part, in form: VarlinkForm, of reply: Reply) throws {
        switch (form, part) {
        case (.boolean, .single(.boolean(let value))): write(.boolean(value))
        case (.boolean, _): throw Misfit(expected: "true or false")
        case (.integer, .single(.integer(let value))) where Int64(exactly: value) != nil: write(.integer(value))
        case (.integer, .single(.number(let value))) where Int64(exactly: value) != nil: write(.integer(Int128(value)))
        case (.integer, _): throw Misfit(expected: "a 64-bit integer")
        case (.wideInteger, .single(.integer(let value))): write(text: value.description)
        case (.wideInteger, .single(.unsignedInteger(let value))): write(text: value.description)
        case (.wideInteger, _): throw Misfit(expected: "an integer")
        case (.float, .single(.number(let value))):
            guard value.isFinite else { throw Misfit("is \(value), which varlink's float can't hold") }
            write(.number(value))
        case (.float, .single(.integer(let value))): write(.integer(value))
        case (.float, _): throw Misfit(expected: "a number")
        case (.text, .single(.text(let text))): write(text: text)
        case (.text, _): throw Misfit(expected: "a string")
        case (.base64, .single(.data(let data))): write(.data(data))
        case (.base64, _): throw Misfit(expected: "data")
        case (.url, .record(let value)):
            guard let url = try value.decoded().url else { throw Misfit(expected: "a URL") }
            write(text: url.absoluteString)
        case (.url, _): throw Misfit(expected: "a URL")
        case (.optional, .single(.null)): write(.null)
        case (.optional(let wrapped), _): try write(part, in: VarlinkForm(wrapped), of: reply)
        case (.list(let element), _): try writeList(part, of: VarlinkForm(element), of: reply)
        case (.map(let element), .record(let value)): try writeMap(value, of: VarlinkForm(element), of: reply)
        case (.names(let names), _): try writeCase(part, among: names)
        case (.structure(let fields), .record(let value)): try writeStructure(value, as: fields, of: reply)
        case (.tuple(let fields), .list(let value)): try writeTuple(value, as: fields, of: reply)
        case (.tuple, _): throw Misfit(expected: "a tuple")
        case (.object(let form), .record): try write(part, as: form, of: reply)
        case (.map, _), (.structure, _), (.object, _): throw Misfit(expected: "a record")
        case (.unknown(let form), .record(let value)) where try value.fields().map(\.name) != [VarlinkForm.boxKey]:
            try write(part, as: form, of: reply)
        case (.unknown(let form), _):
            try record { this in
                this.startField(VarlinkForm.boxKey)
                try this.write(part, as: form, of: reply)
            }
        }
    }

    private mutating func writeCase(_ part: Reply.Part, among names: [String]) throws {
        let given: [String] =
            switch part {
            case .single(.text(let rawValue)): [rawValue]
            case .record(let value): try value.fields().map(\.name)
            case .single, .list, .items: []
            }
        guard given.count == 1, let name = names.first(where: { $0 == given[0] }) else {
            throw Misfit(expected: "one of \(names.joined(separator: ", "))")
        }
        if case .record(let value) = part, let payloads = try value.fields().first?.value {
            try at(.key(name)) { _ in
                guard payloads.isRecord else { throw Misfit(expected: "a record") }
                if let added = try payloads.fields().first { throw Misfit(added: added.name) }
            }
        }
        write(text: name)
    }

    // MARK: Lists and maps

    private mutating func writeElement(_ part: Reply.Part, in form: VarlinkForm, of reply: Reply) throws {
        guard form.needsHolder else { return try write(part, in: form, of: reply) }
        try record { this in
            this.startField(VarlinkForm.holderField)
            try this.write(part, in: form, of: reply)
            if case .single(.null) = part { this.write(.boolean(true), named: VarlinkForm.nilField) }
        }
    }

    private mutating func writeList(_ part: Reply.Part, of form: VarlinkForm, of reply: Reply) throws {
        try list { this in
            var count = 0
            func add(_ element: Reply.Part, of reply: Reply) throws {
                this.startElement()
                try this.at(.index(count)) { try $0.writeElement(element, in: form, of: reply) }
                count += 1
            }
            switch part {
            case .list(let value): try value.forEachElement { try add(reply.part(for: $0), of: reply) }
            case .items(let items): for item in items { try add(item.part(for: item.value), of: item) }
            // A `[UInt8]` is data on the wire.
            case .single(.data(let data)): for byte in data { try add(.single(.integer(Int128(byte))), of: reply) }
            case .single, .record: throw Misfit(expected: "a list")
            }
        }
    }

    private mutating func writeMap(_ value: UnreadValue, of form: VarlinkForm, of reply: Reply) throws {
        try record { this in
            for (key, value) in try value.sortedFields() {
                this.startField(key)
                try this.at(.key(key)) { try $0.writeElement(reply.part(for: value), in: form, of: reply) }
            }
        }
    }

    // MARK: Structs

    private mutating func writeStructure(_ value: UnreadValue, as fields: ValueType.Fields, of reply: Reply) throws {
        guard value.isRecord else { throw Misfit(expected: "a record") }
        let given = try value.fields()
        // They nearly always come in the order of their declaration.
        var next = 0
        var unwritten = given.count
        try record { this in
            for (name, type) in fields.all {
                let index = next < given.count && given[next].name == name ? next : given.firstIndex { $0.name == name }
                if let index { next = index + 1 } else if type.isOptional { continue }
                if index != nil { unwritten -= 1 }
                this.startField(name)
                try this.at(.key(name)) { this in
                    let form = VarlinkForm(type)
                    if let index { return try this.write(given[index].value, in: form, of: reply) }
                    // A type that the manifest doesn't give may be an optional.
                    guard case .unknown = form else { throw Misfit("is missing") }
                    try this.write(.single(.null), in: form, of: reply)
                }
            }
        }
        if unwritten > 0, let added = given.first(where: { fields[$0.name] == nil }) { throw Misfit(added: added.name) }
    }

    private mutating func writeTuple(_ value: UnreadValue, as fields: ValueType.Fields, of reply: Reply) throws {
        var rest = fields.all[...]
        let misfit = { Misfit(expected: "a tuple of \(fields.all.count) values") }
        try record { this in
            try value.forEachElement { value in
                guard let (name, type) = rest.popFirst() else { throw misfit() }
                this.startField(name)
                try this.at(.key(name)) { try $0.write(value, in: VarlinkForm(type), of: reply) }
            }
        }
        guard rest.isEmpty else { throw misfit() }
    }
}

extension DynamicValue {
    /// A URL is coded as a relative part and, if it has one, a base.
    fileprivate var url: URL? {
        guard case .record(let parts) = self, case .text(let relative)? = parts["relative"] else { return nil }
        guard let base = parts["base"], base != .null else { return URL(string: relative) }
        return base.url.flatMap { URL(string: relative, relativeTo: $0) }
    }
}
