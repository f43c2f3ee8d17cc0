extension ValueDecoder: SingleValueDecodingContainer {
    func decodeNil() -> Bool { value.kind == .null }

    func decode(_ type: Bool.Type) throws -> Bool { try bool(value, .none) }
    func decode(_ type: String.Type) throws -> String { try text(value, .none) }
    func decode(_ type: Double.Type) throws -> Double { try double(value, .none) }
    func decode(_ type: Float.Type) throws -> Float { try float(value, .none) }
    func decode(_ type: Int.Type) throws -> Int { try integer(value, .none) }
    func decode(_ type: Int8.Type) throws -> Int8 { try integer(value, .none) }
    func decode(_ type: Int16.Type) throws -> Int16 { try integer(value, .none) }
    func decode(_ type: Int32.Type) throws -> Int32 { try integer(value, .none) }
    func decode(_ type: Int64.Type) throws -> Int64 { try integer(value, .none) }
    func decode(_ type: Int128.Type) throws -> Int128 { try integer(value, .none) }
    func decode(_ type: UInt.Type) throws -> UInt { try integer(value, .none) }
    func decode(_ type: UInt8.Type) throws -> UInt8 { try integer(value, .none) }
    func decode(_ type: UInt16.Type) throws -> UInt16 { try integer(value, .none) }
    func decode(_ type: UInt32.Type) throws -> UInt32 { try integer(value, .none) }
    func decode(_ type: UInt64.Type) throws -> UInt64 { try integer(value, .none) }
    func decode(_ type: UInt128.Type) throws -> UInt128 { try integer(value, .none) }

    func decode<Value: Decodable>(_ type: Value.Type) throws -> Value {
        try decodeChild(type, from: value, step: .none)
    }
}

/// Each of these reads a value that is one `step` below this decoder.
extension ValueDecoder {
    func bool(_ value: RawValue, _ step: @autoclosure () -> PathStep) throws -> Bool {
        guard value.kind == .boolean else { throw mismatch(Bool.self, value, step()) }
        return value.bits != 0
    }

    func text(_ value: RawValue, _ step: @autoclosure () -> PathStep) throws -> String {
        guard value.kind == .text else { throw mismatch(String.self, value, step()) }
        guard let text = String(validatingUTF8Bytes: value.contents.bytes) else {
            throw corrupted("The text is not UTF-8.", step())
        }
        return text
    }

    /// Any integer will do, if it fits.
    @inline(__always)
    func integer<Integer: FixedWidthInteger>(_ value: RawValue, _ step: @autoclosure () -> PathStep) throws -> Integer {
        if value.kind == .integer, let result = Integer(exactly: Int64(zigZag: value.bits)) { return result }
        return try unusualInteger(value, step())
    }

    private func unusualInteger<Integer: FixedWidthInteger>(_ value: RawValue, _ step: PathStep) throws -> Integer {
        func exactly(_ number: some BinaryInteger) throws -> Integer {
            if let result = Integer(exactly: number) { return result }
            throw corrupted("\(number) doesn't fit in \(Integer.self).", step)
        }
        switch value.kind {
        case .integer: return try exactly(Int64(zigZag: value.bits))
        case .unsignedInteger: return try exactly(value.bits)
        case .integer128: return try exactly(Int128(littleEndian: value.contents.bytes.loadUnaligned(as: Int128.self)))
        case .unsignedInteger128:
            return try exactly(UInt128(littleEndian: value.contents.bytes.loadUnaligned(as: UInt128.self)))
        default: throw mismatch(Integer.self, value, step)
        }
    }

    func double(_ value: RawValue, _ step: @autoclosure () -> PathStep) throws -> Double {
        switch value.kind {
        case .float64: return Double(bitPattern: value.bits)
        case .float32: return Double(try float(value, step()))
        default: return try exactNumber(value, step())
        }
    }

    /// Many languages have only one floating-point type, so a `Double` is rounded.
    func float(_ value: RawValue, _ step: @autoclosure () -> PathStep) throws -> Float {
        if value.kind == .float32 { return Float(bitPattern: UInt32(truncatingIfNeeded: value.bits)) }
        guard value.kind == .float64 else { return try exactNumber(value, step()) }
        let wide = try double(value, step())
        guard Float(wide).isFinite == wide.isFinite else { throw corrupted("\(wide) doesn't fit in Float.", step()) }
        return Float(wide)
    }

    /// An integer will do for a floating-point number, if nothing is lost.
    private func exactNumber<Number: BinaryFloatingPoint>(_ value: RawValue, _ step: PathStep) throws -> Number {
        func exactly(_ integer: some BinaryInteger) throws -> Number {
            if let number = Number(exactly: integer) { return number }
            throw corrupted("\(Number.self) can't hold \(integer) exactly.", step)
        }
        switch value.kind {
        case .integer: return try exactly(Int64(zigZag: value.bits))
        case .integer128: return try exactly(integer(value, step) as Int128)
        case .unsignedInteger, .unsignedInteger128: return try exactly(integer(value, step) as UInt128)
        default: throw mismatch(Number.self, value, step)
        }
    }

    func mismatch(_ type: Any.Type, _ value: RawValue, _ step: PathStep) -> DecodingError {
        let context = DecodingError.Context(
            codingPath: codingPath + step.keys, debugDescription: "Expected \(type) but found \(value.kind.name).")
        return value.kind == .null ? .valueNotFound(type, context) : .typeMismatch(type, context)
    }

    func corrupted(_ description: String, _ step: PathStep) -> DecodingError {
        .dataCorrupted(.init(codingPath: codingPath + step.keys, debugDescription: description))
    }
}
