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
        let isHeld = isDescribed && VarlinkForm(type).needsHolder
        try isHeld ? write(type, under: VarlinkForm.holderField) : write(type)
    }

    /// Reads a record that has no other key.
    private mutating func write(_ type: ValueType, under key: String) throws {
        var keys = JSON.Keys()
        if case .record = try json.next() {
            let first = try json.nextKey(after: &keys)
            if first == nil, type.isOptional { return try writer.append(DynamicValue.null) }
            if first == key {
                try write(type)
                if try json.nextKey(after: &keys) == nil { return }
            }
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
