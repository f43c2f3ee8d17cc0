internal import BulkheadSystem
@_spi(Reflection) internal import Swift

/// For generated code: where a struct keeps its fields, for one whose fields that code may not read or assign.
///
/// The offsets are the Swift runtime's. There is a layout only if the runtime also agrees with the generator about the
/// name and type of every field, so a struct that `make` fills is whole.
public struct _WireLayout: @unchecked Sendable {
    /// A struct that is being put together.
    public struct Draft {
        @usableFromInline let start: UnsafeMutableRawPointer
        @usableFromInline let offsets: UnsafePointer<Int>

        @inlinable init(start: UnsafeMutableRawPointer, offsets: UnsafePointer<Int>) {
            self.start = start
            self.offsets = offsets
        }

        @inlinable @inline(__always)
        public func set<Value>(_ index: Int, to value: consuming Value) {
            (start + offsets[index]).initializeMemory(as: Value.self, to: value)
        }
    }

    private static let known: Lock<[ObjectIdentifier: _WireLayout?]> = Lock([:])

    /// One for each field, in the generator's order. They never change, and are never freed.
    @usableFromInline let offsets: UnsafePointer<Int>

    /// Nil unless these are all of the struct's stored properties.
    public static func of(_ owner: Any.Type, fields: @autoclosure () -> [(name: String, type: Any.Type)])
        -> _WireLayout?
    {
        if let layout = known.withLock({ $0[ObjectIdentifier(owner)] }) { return layout }
        let layout = _WireLayout(owner, fields: fields())
        known.withLock { $0[ObjectIdentifier(owner)] = .some(layout) }
        return layout
    }

    /// The type of the field that `read` reads.
    public static func type<Owner, Value>(_ read: (Owner) -> Value) -> Any.Type { Value.self }

    private init?(_ owner: Any.Type, fields: [(name: String, type: Any.Type)]) {
        var found: [Int?] = Array(repeating: nil, count: fields.count)
        let hasNoOthers = _forEachField(of: owner) { name, offset, type, _ in
            guard let index = fields.firstIndex(where: { $0.name == String(cString: name) && $0.type == type }) else {
                return false
            }
            found[index] = offset
            return true
        }
        guard hasNoOthers, !found.contains(nil), !fields.isEmpty else { return nil }
        let offsets = UnsafeMutableBufferPointer<Int>.allocate(capacity: fields.count)
        _ = offsets.initialize(fromContentsOf: found.map { $0! })
        self.offsets = UnsafePointer(offsets.baseAddress!)
    }

    @inlinable @inline(__always)
    public func field<Owner, Value>(_ index: Int, of owner: borrowing Owner, as type: Value.Type) -> Value {
        withUnsafePointer(to: owner) { UnsafeRawPointer($0).load(fromByteOffset: offsets[index], as: type) }
    }

    /// `fill` must call `set` once for each field.
    @inlinable @inline(__always)
    public func make<Owner>(_ fill: (Draft) -> Void) -> Owner {
        withUnsafeTemporaryAllocation(byteCount: MemoryLayout<Owner>.stride, alignment: MemoryLayout<Owner>.alignment) {
            let start = $0.baseAddress.unsafelyUnwrapped
            // An optional of the struct may keep its tag in the bits between the fields.
            start.initializeMemory(as: UInt8.self, repeating: 0, count: $0.count)
            fill(Draft(start: start, offsets: offsets))
            return start.bindMemory(to: Owner.self, capacity: 1).move()
        }
    }
}
