// If a field isn't Codable, the compiler says so at the user's type. These let that type's direct coder compile, so that
// it adds no errors of its own. A program that builds has no such field, and if it did they would leave it to Codable.

extension _WireWriter {
    @_disfavoredOverload
    public func field<Value>(_ index: Int, _ value: Value) throws {
        guard let value = value as? any Encodable else {
            throw EncodingError.invalidValue(value, .init(codingPath: [], debugDescription: "It is not Encodable."))
        }
        try field(index, value)
    }
}

extension _WireReader {
    @_disfavoredOverload
    public func field<Owner, Value>(_ index: Int, of record: Mark, _: (Owner) -> Value) throws -> Value {
        throw Unusual()
    }

    @_disfavoredOverload
    public func payload<Owner, Value>(_ index: Int, of record: Mark, _: (Owner) -> Value?) throws -> Value {
        throw Unusual()
    }
}
