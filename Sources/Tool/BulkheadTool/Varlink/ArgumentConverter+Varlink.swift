internal import BulkheadRuntime

/// Reads the forms that only a varlink description has: tuples as structs, holders and boxes.
extension ArgumentConverter {
    mutating func writeDescribed(_ type: ValueType) throws {
        let form = VarlinkForm(type)
        switch form {
        case .tuple(let fields): try writeTuple(named: fields)
        case .object, .unknown:
            isDescribed = false
            defer { isDescribed = true }
            if case .unknown = form, try json.entries(limit: 2)?.map(\.key) == [VarlinkForm.boxKey] {
                return try write(type, under: VarlinkForm.boxKey)
            }
            try writeValue(type)
        default: try writeValue(type)
        }
    }

    /// An element of a list, a stream or a map.
    mutating func writeElement(_ type: ValueType) throws {
        guard isDescribed, case let form = VarlinkForm(type), form.needsHolder else { return try write(type) }
        if case .optional = form { return try writeHeld(optional: type) }
        try write(type, under: VarlinkForm.holderField)
    }

    private mutating func writeHeld(optional type: ValueType) throws {
        let place = place
        func misfit() -> any Error {
            place.mustBe("a JSON object that has a '\(VarlinkForm.holderField)', or '\(VarlinkForm.nilField)': true")
        }
        guard case .record = try json.next() else { throw misfit() }
        var keys = JSON.Keys()
        var isNull: Bool?
        var saysNil: Bool?
        while let key = try json.nextKey(after: &keys) {
            switch key {
            case VarlinkForm.holderField:
                isNull = try json.takeNull()
                if isNull == false { try write(type) }
            case VarlinkForm.nilField:
                if try json.takeNull() { continue }
                guard case .boolean(let flag) = try json.next() else { throw misfit() }
                saysNil = flag
            default: throw misfit()
            }
        }
        switch (isNull, saysNil) {
        case (false?, nil), (false?, false?): break
        case (true?, nil), (true?, true?), (nil, true?): try writer.append(DynamicValue.null)
        case (nil, nil), (nil, false?), (true?, false?), (false?, true?): throw misfit()
        }
    }

    /// Reads a record that has no other key.
    private mutating func write(_ type: ValueType, under key: String) throws {
        var keys = JSON.Keys()
        if case .record = try json.next(), try json.nextKey(after: &keys) == key {
            try write(type)
            if try json.nextKey(after: &keys) == nil { return }
        }
        throw place.mustBe("a JSON object that has only '\(key)'")
    }

    private mutating func writeTuple(named fields: ValueType.Fields) throws {
        guard let given = try json.skip().entries(limit: fields.all.count + 1),
            given.allSatisfy({ fields[$0.key] != nil })
        else { throw place.mustBe("a JSON object with \(fields.all.map(\.name).joined(separator: ", "))") }
        let rest = json
        let list = try writer.beginList()
        for (name, type) in fields.all {
            json = given.first { $0.key == name }?.value ?? .null
            try write(type)
        }
        writer.end(list)
        json = rest
    }
}
