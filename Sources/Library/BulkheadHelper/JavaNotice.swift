internal import FoundationEssentials

/// Takes Bulkhead's options out of a program's standard error, where every Java runtime reports `JAVA_TOOL_OPTIONS`. Java has
/// no quiet way to get options from its environment.
struct JavaNotice {
    private let written: Data
    /// What Java would have written without Bulkhead's options.
    private let wanted: Data
    /// The end of the last piece, if the notice may start there.
    private var held: Data = Data()

    /// `given` is the program's variable, and `own` is what that would be without Bulkhead's options.
    init?(given: String?, own: String?) {
        guard let given, given != own else { return nil }
        func notice(_ options: String) -> Data { Data("Picked up JAVA_TOOL_OPTIONS: \(options)\n".utf8) }
        written = notice(given)
        wanted = own.map(notice) ?? Data()
    }

    /// Returns what is ready to pass on. An empty piece says that the pipe has no more for now, and releases what is held. Java
    /// writes its notice at once, so none of that is still to come.
    mutating func filter(_ piece: Data) -> Data {
        var rest = (held + piece)[...]
        var ready = Data()
        held = Data()
        guard !piece.isEmpty else { return rest }
        while let start = firstCandidate(in: rest) {
            ready += rest[..<start]
            guard rest[start...].count >= written.count else {
                held = Data(rest[start...])
                return ready
            }
            ready += wanted
            rest = rest[start...].dropFirst(written.count)
        }
        return ready + rest
    }

    /// Where the bytes have the notice, or end with the start of it.
    private func firstCandidate(in bytes: Data) -> Int? {
        let first = written[0]
        let offset = bytes.withUnsafeBytes { bytes in
            bytes.indices.first { bytes[$0] == first && written.starts(with: bytes[$0...].prefix(written.count)) }
        }
        return offset.map { bytes.startIndex + $0 }
    }
}
