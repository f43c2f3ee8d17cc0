/// The last step of a coding path. A path is a chain of these, so that going deeper copies nothing.
enum PathStep {
    case none
    case key(any CodingKey)
    case index(Int)
    case several(() -> [any CodingKey])

    var keys: [any CodingKey] {
        switch self {
        case .none: []
        case .key(let key): [key]
        case .index(let index): [PlainKey(intValue: index)]
        case .several(let keys): keys()
        }
    }
}

struct PlainKey: CodingKey {
    static let superclass: PlainKey = PlainKey(stringValue: "super")

    let stringValue: String
    let intValue: Int?

    init(stringValue: String) { (self.stringValue, intValue) = (stringValue, nil) }
    init(intValue: Int) { (stringValue, self.intValue) = ("Index \(intValue)", intValue) }
}

/// Lets the coder tell `Optional(nil)` from `nil`, which Codable alone writes alike.
protocol OptionalLayer {
    var isNil: Bool { get }
    static var nilValue: Self { get }
    static var wrappedType: Any.Type { get }
    static func wrapping(_ value: Any) -> Self
}

extension Optional: OptionalLayer {
    var isNil: Bool { self == nil }
    static var nilValue: Wrapped? { nil }
    static var wrappedType: Any.Type { Wrapped.self }
    static func wrapping(_ value: Any) -> Wrapped? { .some(value as! Wrapped) }
}

/// A type may pass a value on through single-value containers without nesting it. This many such steps for each level
/// of nesting are far more than any does, unless it would never stop.
let codingStepsPerLevel: Int = 6

/// A value as a type that a comparison of metatypes has shown it to have. `as!` would search for a conversion.
@inline(__always)
func known<From, To>(_ value: From) -> To {
    precondition(From.self == To.self)
    return unsafeBitCast(value, to: To.self)
}

/// The arrays that are coded whole. Naming one of these types would look up its metadata each time.
enum PackedArray {
    static let bytes: Any.Type = [UInt8].self
    static let integers: Any.Type = [Int].self
    static let doubles: Any.Type = [Double].self
    static let floats: Any.Type = [Float].self
}
