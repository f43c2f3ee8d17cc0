internal import BulkheadManifest
internal import BulkheadRuntime

/// Writes JSON as what a method's types are on the wire, as far as the manifest describes them. It refuses what the
/// helper would ignore or alter, and the helper checks the rest.
///
/// It writes as it reads, so it needs little more memory than the message takes.
struct ArgumentConverter {
    /// Where files come from.
    enum FileSource {
        /// Paths are checked, and none is opened. So a mistake in the arguments empties no file.
        case checkedPaths
        case openedPaths
        /// The JSON is another program's: it names one of these by its index, and can name no path.
        case sent([SharedFile])
    }

    private let untyped: ValueType
    private let files: FileSource
    let writer: _WireWriter
    var json: JSON = .null
    private(set) var place: Place = Place()
    /// Set while a key is converted only to be compared. Comparing the keys inside it too would double the time at each level.
    private var isInsideKey: Bool = false
    /// Whether the value has the form of a varlink description, and not that of `bulkhead call`, as an `object` has.
    var isDescribed: Bool
    /// About keys that a type which decodes itself may ignore.
    private(set) var warnings: [String] = []

    init(types: TypeTable, files: FileSource, writer: _WireWriter) {
        self.init(untyped: types[nil], files: files, writer: writer, isDescribed: files.areSent)
    }

    private init(untyped: ValueType, files: FileSource, writer: _WireWriter, isDescribed: Bool) {
        self.isDescribed = isDescribed
        self.untyped = untyped
        self.files = files
        self.writer = writer
    }

    /// - Throws: `UsageError` if the value doesn't fit its type, and otherwise the writer's error.
    mutating func write(_ value: JSON?, as type: ValueType, named name: String) throws {
        guard value != nil || type.isOptional else { throw UsageError("'\(name)' is missing") }
        json = value ?? .null
        place = Place(steps: [.key(name)])
        try write(type)
    }

    mutating func write(_ type: ValueType) throws {
        try isDescribed && type.standard == nil ? writeDescribed(type) : writeValue(type)
    }

    /// In the form of `bulkhead call`.
    mutating func writeValue(_ type: ValueType) throws {
        let form = type.form
        switch form {
        case .optional(let wrapped):
            return try json.takeNull() ? writer.append(DynamicValue.null) : write(wrapped)
        case .attachment(let name):
            return try writer.append(AttachedValue.converting(json.skip(), to: name, from: files, at: place))
        default: break
        }
        let token = try json.next()
        if let standard = type.standard,
            let value = try StandardValue(json: token, place: place).converted(to: standard)
        {
            return try writer.append(value)
        }
        switch (form, token) {
        case (.list(let element), .list): try writeList(of: element)
        case (.list(let element), .text) where element.isByte:
            try writer.append(StandardValue(json: token, place: place).converted(to: .data)!)
        case (.list, _): throw place.mustBe("a JSON array")
        case (.tuple(let parts, _), _): try writeTuple(parts, from: token)
        case (.dictionary(let key, let value), _): try writeDictionary(key: key, value: value, from: token)
        case (.stream(let element), .list): try writeStream(of: element)
        case (.stream, _): throw place.mustBe("a JSON array of the stream's items")
        case (.reference, _): throw UsageError("'\(place)' is an object or a closure, which JSON can't stand for")
        case (.raw(let raw, let values), _): try writer.append(rawValue(token, of: raw, among: values))
        case (.structure(let fields), _): try writeFields(fields, from: token)
        case (.choice(let cases), _): try writeCase(among: cases, from: token)
        case (.opaque(let record, let known), .record): try writeOpaque(record, known: known)
        case (_, .record): try writeRecord { this, _ in try this.write(this.untyped) }
        case (_, .list): try writeList(of: untyped)
        case (_, .null): try writer.append(DynamicValue.null)
        case (_, .boolean(let value)): try writer.append(value)
        case (_, .text(let text)): try writer.append(text)
        case (_, .number(let numeral)): try writer.append(StandardValue(json: token, place: place).untyped(numeral))
        }
    }

    // MARK: Lists

    /// Returns how many elements there were.
    @discardableResult
    private mutating func forEachElement(_ body: (inout Self, _ index: Int) throws -> Void) throws -> Int {
        var index = 0
        place.steps.append(.index(0))
        while try json.nextElement() {
            place.steps[place.steps.count - 1] = .index(index)
            try body(&self, index)
            index += 1
        }
        place.steps.removeLast()
        return index
    }

    private mutating func writeList(of element: ValueType) throws {
        var list = DynamicList(writer)
        try forEachElement { this, _ in
            guard let standard = element.standard, standard.isNumber else {
                try list.unpack()
                return try this.writeElement(element)
            }
            try list.append(number: StandardValue(json: this.json.next(), place: this.place).converted(to: standard)!)
        }
        try list.end()
    }

    private mutating func writeTuple(_ parts: [ValueType], from token: JSON.Token) throws {
        let mistake = { [place] in place.mustBe("a JSON array of \(parts.count) values") }
        guard case .list = token else { throw mistake() }
        let list = try writer.beginList()
        let count = try forEachElement { this, index in
            guard index < parts.count else { throw mistake() }
            try this.write(parts[index])
        }
        guard count == parts.count else { throw mistake() }
        writer.end(list)
    }

    /// Each item is checked now, and converted again when its turn comes to be sent.
    private mutating func writeStream(of element: ValueType) throws {
        let (start, untyped, files, place, isDescribed) = (json, untyped, files, place, isDescribed)
        try forEachElement { this, _ in
            _ = try _WireWriter.body(limits: this.writer.limits) { writer in
                var checker = ArgumentConverter(
                    untyped: untyped, files: files.checking, writer: writer, isDescribed: isDescribed)
                (checker.json, checker.place) = (try this.json.skip(), this.place)
                try checker.writeElement(element)
                this.warnings += checker.warnings
            }
        }
        let items = AsyncThrowingStream<JSON, any Error>(sending: { send in
            var rest = start
            while try rest.nextElement() { try await send(rest.skip()) }
        })
        try writer.append(
            BulkheadStub.Stream<DynamicValue>(items) { writer, item in
                var converter = ArgumentConverter(
                    untyped: untyped, files: files, writer: writer, isDescribed: isDescribed)
                (converter.json, converter.place) = (item, place)
                try converter.writeElement(element)
            })
    }

    // MARK: Records

    /// Returns its keys.
    @discardableResult
    private mutating func writeRecord(_ writeValue: (inout Self, _ key: String) throws -> Void) throws -> [String] {
        var (record, keys) = (try DynamicRecord(writer), JSON.Keys())
        while let key = try json.nextKey(after: &keys) {
            try record.add(key: key)
            place.steps.append(.key(key))
            try writeValue(&self, key)
            place.steps.removeLast()
        }
        record.end()
        return keys.all
    }

    private mutating func writeFields(_ fields: ValueType.Fields, from token: JSON.Token) throws {
        guard case .record = token else { throw place.mustBe("a JSON object") }
        try writeRecord { this, key in
            if let type = fields[key] { return try this.write(type) }
            let names = fields.all.isEmpty ? "none" : fields.all.map(\.name).joined(separator: ", ")
            throw UsageError("'\(this.place.parent)' has no field '\(key)'; it has \(names)")
        }
    }

    private mutating func writeOpaque(_ record: MessageTypeRecord, known: ValueType.Fields) throws {
        try writeRecord { this, key in
            if !record.fields.isEmpty, !record.fields.contains(where: { $0.name == key }), !this.files.areSent {
                this.warnings.append(
                    "\(record.name) has no property '\(key)', so its own coding may ignore '\(this.place)'.")
            }
            try this.write(known[key] ?? this.untyped)
        }
    }

    /// Codable has an object for keys such as strings, and otherwise an array of keys and values in turn.
    private mutating func writeDictionary(key: ValueType, value: ValueType, from token: JSON.Token) throws {
        if case .record = token {
            try writeRecord { this, name in
                guard key.standardName != "Int" || Int(name)?.description == name else {
                    throw UsageError("the key '\(name)' of '\(this.place.parent)' must be an integer, written plainly")
                }
                try this.writeElement(value)
            }
            return
        }
        let mistake = { [place] in place.mustBe("a JSON object, or an array of keys and values in turn") }
        guard case .list = token else { throw mistake() }
        let list = try writer.beginList()
        var keys: Set<DynamicValue> = []
        let count = try forEachElement { this, index in
            guard index.isMultiple(of: 2) else { return try this.write(value) }
            guard try this.isInsideKey || keys.insert(this.upcomingValue(as: key)).inserted else {
                throw UsageError("'\(this.place)' is a key that has been given already")
            }
            try this.write(key)
        }
        guard count.isMultiple(of: 2) else { throw mistake() }
        writer.end(list)
    }

    /// The next value as the helper would get it, so that two spellings of one value are equal.
    private func upcomingValue(as type: ValueType) throws -> DynamicValue {
        let body = try _WireWriter.body(limits: writer.limits) { writer in
            var converter = ArgumentConverter(
                untyped: untyped, files: files.checking, writer: writer, isDescribed: isDescribed)
            (converter.json, converter.place, converter.isInsideKey) = (json, place, true)
            try converter.write(type)
        }
        return try BodyDecoder.decode(DynamicValue.self, from: body, limits: writer.limits)
    }

    // MARK: Enums

    private func rawValue(_ token: JSON.Token, of raw: ValueType, among values: [String]) throws -> DynamicValue {
        let value = try raw.standard.flatMap { try StandardValue(json: token, place: place).converted(to: $0) }
        let isAllowed = values.contains { allowed in
            switch token {
            case .text(let text): text == allowed
            case .number(let numeral): numeral.integer(Int.self) == Int(allowed)
            default: false
            }
        }
        guard let value, isAllowed else { throw place.mustBe("one of \(values.joined(separator: ", "))") }
        return value
    }

    private mutating func writeCase(among cases: [(name: String, payloads: ValueType.Fields)], from token: JSON.Token)
        throws
    {
        func mistake(at place: Place) -> UsageError {
            place.mustBe("one of the cases \(cases.map(\.name).joined(separator: ", "))")
        }
        switch token {
        // A case with no payload can be given by its name alone.
        case .text(let name) where cases.contains { $0.name == name }:
            try writer.append(DynamicValue.record([name: .record([:])]))
        case .record:
            var isChosen = false
            try writeRecord { this, name in
                guard !exchange(&isChosen, with: true), let chosen = cases.first(where: { $0.name == name }) else {
                    throw mistake(at: this.place.parent)
                }
                try this.writeFields(chosen.payloads, from: this.json.next())
            }
            guard isChosen else { throw mistake(at: place) }
        default: throw mistake(at: place)
        }
    }
}

extension ArgumentConverter.FileSource {
    fileprivate var areSent: Bool { if case .sent = self { true } else { false } }
    fileprivate var checking: Self { areSent ? self : .checkedPaths }
}

/// Where a value is among a call's arguments, as in `a.inner[0]`. It becomes text only for an error.
struct Place: CustomStringConvertible {
    enum Step {
        case key(String)
        case index(Int)
    }

    var steps: [Step] = []

    var parent: Place { Place(steps: steps.dropLast()) }

    var description: String {
        let parts = steps.map { step in
            switch step {
            case .key(let key): ".\(key)"
            case .index(let index): "[\(index)]"
            }
        }
        return String(parts.joined().unicodeScalars.dropFirst())
    }

    func mustBe(_ expected: String) -> UsageError { UsageError("'\(self)' must be \(expected)") }
}
