extension String {
    /// The text with every character that could steer a terminal written as an escape. Tabs and line feeds stay.
    package var printable: String {
        var result = String.UnicodeScalarView()
        for scalar in unicodeScalars {
            switch scalar.value {
            case 0x09, 0x0A:
                result.append(scalar)
            case 0...0x1F, 0x7F...0x9F, 0x2028...0x202E, 0x2066...0x2069:
                result += "\\u{\(String(scalar.value, radix: 16))}".unicodeScalars
            default:
                result.append(scalar)
            }
        }
        return String(result)
    }

    /// The same, as one line.
    package var printableLine: String {
        printable.unicodeScalars.split(separator: "\n", omittingEmptySubsequences: false).map(String.init).joined(
            separator: "\\n")
    }
}

extension CurrentProcess {
    /// Reports a mistake where there is no way to throw.
    package static func warn(_ message: String) { writeToStandardError("bulkhead: \(message.printable)\n") }
}
