import Glibc

/// What the process has written to. Pages of its executable that only it happens to map are the page cache's.
public func privateMebibytes(of process: pid_t) -> Double {
    Double(number("Anonymous", in: "/proc/\(process)/smaps_rollup")) / 1024
}

public func text(of path: String) -> String {
    let file = open(path, O_RDONLY)
    defer { close(file) }
    return text(from: file)
}

public func text(from descriptor: Int32) -> String {
    var bytes = [UInt8](repeating: 0, count: 4096)
    let count = read(descriptor, &bytes, 4096)
    return String(decoding: bytes.prefix(max(count, 0)), as: UTF8.self)
}

public func number(_ name: String, in path: String) -> Int {
    text(of: path).split(separator: "\n").first { $0.hasPrefix(name + ":") }.flatMap { Int($0.filter(\.isNumber)) } ?? 0
}
