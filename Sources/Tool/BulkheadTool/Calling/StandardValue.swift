internal import BulkheadManifest
internal import BulkheadRuntime
internal import FoundationEssentials
internal import Glibc

/// The types of the standard library and Foundation that hold no others.
enum StandardType {
    case integer(least: Int128, most: UInt128)
    case text, boolean, double, float, half, decimal, data, date, url, uuid

    private static let byName: [String: StandardType] = [
        "Int": range(Int.self), "Int8": range(Int8.self), "Int16": range(Int16.self), "Int32": range(Int32.self),
        "Int64": range(Int64.self), "Int128": range(Int128.self), "UInt": range(UInt.self), "UInt8": range(UInt8.self),
        "UInt16": range(UInt16.self), "UInt32": range(UInt32.self), "UInt64": range(UInt64.self),
        "UInt128": range(UInt128.self), "String": .text, "Bool": .boolean, "Double": .double, "Float64": .double,
        "TimeInterval": .double, "CGFloat": .double, "Float": .float, "Float32": .float, "Float16": .half,
        "Decimal": .decimal, "Data": .data, "Date": .date, "URL": .url, "UUID": .uuid,
    ]

    private static func range(_ type: (some FixedWidthInteger).Type) -> StandardType {
        .integer(least: Int128(type.min), most: UInt128(type.max))
    }

    init?(_ name: String) {
        guard let type = Self.byName[name] else { return nil }
        self = type
    }

    /// Whether it is an integer type with values that an `Int64` can't hold.
    var isWideInteger: Bool { if case .integer(_, let most) = self { most > Int64.max } else { false } }

    /// Whether it is always a number on the wire.
    var isNumber: Bool {
        switch self {
        case .integer, .double, .float, .half, .date: true
        case .text, .boolean, .decimal, .data, .url, .uuid: false
        }
    }
}

/// Turns JSON into a `StandardType`.
struct StandardValue {
    let json: JSON.Token
    let place: Place

    /// Nil if the JSON is a container in the form that the type's Codable conformance reads.
    func converted(to type: StandardType) throws(UsageError) -> DynamicValue? {
        switch (type, json) {
        case (.integer(let least, let most), .text(let digits)) where type.isWideInteger:
            guard let numeral = Numeral(digits) else { throw wrong("an integer") }
            return try StandardValue(json: .number(numeral), place: place).integer(from: least, to: most)
        case (.integer(let least, let most), _): return try integer(from: least, to: most)
        case (.text, .text(let text)): return .text(text)
        case (.text, _): throw wrong("a string")
        case (.boolean, .boolean(let value)): return .boolean(value)
        case (.boolean, _): throw wrong("true or false")
        case (.double, _), (.date, .number): return try number(Double.self)
        case (.float, _): return try number(Float.self)
        case (.half, _): return try number(Float16.self)
        case (.decimal, .record), (.data, .list), (.url, .record): return nil
        case (.decimal, .number(let numeral)): return try decimal(numeral)
        case (.decimal, .text(let text)): return try decimal(Numeral(text))
        case (.decimal, _): throw wrong("a number")
        case (.data, .text(let text)):
            guard let data = Data(spacedBase64: text) else { throw wrong("base64") }
            return .data(data)
        case (.data, _): throw wrong("base64")
        case (.date, .text("inf")), (.date, .text("-inf")), (.date, .text("nan")): return try number(Double.self)
        case (.date, .text(let text)): return .number(try seconds(text))
        case (.date, _): throw wrong(Self.dateForm)
        case (.url, .text(let text)) where URL(string: text) != nil: return .record(["relative": .text(text)])
        case (.url, _): throw wrong("a URL")
        case (.uuid, .text(let text)) where UUID(uuidString: text) != nil: return .text(text)
        case (.uuid, _): throw wrong("a UUID such as 123E4567-E89B-12D3-A456-426614174000")
        }
    }

    /// A number whose type the manifest doesn't give.
    func untyped(_ numeral: Numeral) throws(UsageError) -> DynamicValue {
        if numeral.isZero, !numeral.isWrittenAsInteger, numeral.text.hasPrefix("-") { return .number(-0.0) }
        if let integer = exactInteger(numeral) { return integer }
        return try number(Double.self)
    }

    private func exactInteger(_ numeral: Numeral) -> DynamicValue? {
        if let value = numeral.integer(Int.self) { return .integer(Int128(value)) }
        return numeral.integer(Int128.self).map { .integer($0) }
            ?? numeral.integer(UInt128.self).map { .unsignedInteger($0) }
    }

    private func wrong(_ expected: String) -> UsageError { place.mustBe(expected) }

    // MARK: Numbers

    private func integer(from least: Int128, to most: UInt128) throws(UsageError) -> DynamicValue {
        guard case .number(let numeral) = json, numeral.isWhole else { throw wrong("an integer") }
        switch exactInteger(numeral) {
        case .integer(let value) where value < 0 ? value >= least : value.magnitude <= most: return .integer(value)
        case .unsignedInteger(let value) where value <= most: return .unsignedInteger(value)
        default: throw wrong("an integer from \(least) to \(most)")
        }
    }

    /// A fraction is rounded to the nearest value, as a literal in Swift is.
    private func number<Number: BinaryFloatingPoint & LosslessStringConvertible>(_ type: Number.Type)
        throws(UsageError) -> DynamicValue
    {
        if case .text(let text) = json, !text.contains(where: \.isNumber), let value = Double(text) {
            return .number(value)
        }
        guard case .number(let numeral) = json, let value = Number(numeral.text) else { throw wrong("a number") }
        guard value.isFinite, value.isZero == numeral.isZero else {
            throw UsageError("'\(place)' is too \(value.isZero ? "close to zero" : "large") for a \(type)")
        }
        guard numeral.isWrittenAsInteger, Int(exactly: value).map({ $0 != numeral.integer(Int.self) }) ?? true else {
            return .number(Double(value))
        }
        let exact = Self.digits(ofWhole: Double(value))
        guard Numeral(exact)?.scientific == numeral.scientific else {
            throw UsageError("'\(place)' has more digits than a \(type) keeps; the nearest is \(exact)")
        }
        return .number(Double(value))
    }

    /// All of them. A number's description has only enough to tell it from its neighbours.
    private static func digits(ofWhole value: Double) -> String {
        var text = [CChar](repeating: 0, count: 320)
        let count = withVaList([value]) { vsnprintf(&text, text.count, "%.0f", $0) }
        return String(decoding: text.prefix(Int(count)).map(UInt8.init), as: UTF8.self)
    }

    private func decimal(_ numeral: Numeral?) throws(UsageError) -> DynamicValue {
        guard let numeral else { throw wrong("a number") }
        guard let value = Decimal(string: numeral.scientific),
            Numeral(value.description)?.scientific == numeral.scientific,
            let body = try? BodyEncoder.encode(value, limits: Limits()),
            let fields = try? BodyDecoder.decode(DynamicValue.self, from: body, limits: Limits())
        else { throw wrong("a number that a Decimal holds exactly: up to 38 digits, times 1e-128 to 1e127") }
        return fields
    }

    // MARK: Dates

    private static let dateForm: String = "a date such as 2001-01-01T00:00:00Z"

    /// Since 2001. Foundation's parser carries a day or an hour that doesn't exist over into the next.
    private func seconds(_ text: String) throws(UsageError) -> Double {
        let form = /(\d{4})-(\d\d?)-(\d\d?)T(\d\d?):(\d\d?):(\d\d?)(\.\d+)?(?:Z|([+-])(\d\d):?(\d\d)?)/
        guard let match = text.wholeMatch(of: form.asciiOnlyDigits().ignoresCase()) else { throw wrong(Self.dateForm) }
        func part(_ digits: Substring?, _ name: String, in range: ClosedRange<Int>) throws(UsageError) -> Int {
            let value = digits.flatMap { Int($0) } ?? 0
            if range.contains(value) { return value }
            throw UsageError(
                "'\(place)' is not a date: its \(name) must be from \(range.lowerBound) to \(range.upperBound)")
        }
        let year = try part(match.1, "year", in: 1...9999)
        let month = try part(match.2, "month", in: 1...12)
        func daysBefore(_ year: Int) -> Int { 365 * (year - 1) + (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400 }
        let february = daysBefore(year + 1) - daysBefore(year) - 337
        let lengths = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
        let day = try part(match.3, "day", in: 1...lengths[month - 1])
        let days = daysBefore(year) - daysBefore(2001) + lengths.prefix(month - 1).reduce(0, +) + day - 1
        let minutes = try 60 * part(match.4, "hour", in: 0...23) + part(match.5, "minute", in: 0...59)
        let zone = try 60 * part(match.9, "zone's hour", in: 0...23) + part(match.10, "zone's minute", in: 0...59)
        let second = try part(match.6, "second", in: 0...59)
        let fraction = match.7.flatMap { Double($0) } ?? 0
        return Double(60 * (1440 * days + minutes + (match.8 == "-" ? zone : -zone)) + second) + fraction
    }
}

extension Data {
    /// Base64 may be broken into lines.
    init?(spacedBase64 text: String) {
        self.init(base64Encoded: Data(text.utf8.filter { $0 != 0x20 && !(0x09...0x0D).contains($0) }))
    }
}

extension MessageTypeRecord {
    /// Foundation's types that have fields which can be left out, and so misspelt, or that hold dates.
    static let foundation: [MessageTypeRecord] = [
        described("URL", ["relative": "String", "base": "URL?"]),
        described("DateInterval", ["start": "Date", "duration": "Double"]),
        described("URLComponents", ["scheme user password host path query fragment": "String?", "port": "Int?"]),
        described(
            "PersonNameComponents", ["namePrefix givenName middleName familyName nameSuffix nickname": "String?"]),
        described(
            "DateComponents",
            [
                "calendar": "Calendar?", "timeZone": "TimeZone?", "era year month day hour minute second": "Int?",
                "nanosecond weekday weekdayOrdinal quarter weekOfMonth weekOfYear yearForWeekOfYear dayOfYear": "Int?",
                "isLeapMonth isRepeatedDay": "Bool?",
            ]),
    ]

    private static func described(_ name: String, _ fields: KeyValuePairs<String, String>) -> MessageTypeRecord {
        var record = MessageTypeRecord(point: "", name: name)
        record.fields = fields.flatMap { names, type in
            names.split(separator: " ").map { Field(name: String($0), type: type) }
        }
        return record
    }
}
