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

/// Reads to the end, or as far as `limit`, and returns how many bytes there were.
public func drain(_ descriptor: Int32, limit: Int = .max) -> Int {
    let space = UnsafeMutableRawBufferPointer.allocate(byteCount: 64 << 10, alignment: 8)
    defer { space.deallocate() }
    var total = 0
    while total < limit, case let count = read(descriptor, space.baseAddress, min(space.count, limit - total)),
        count > 0
    {
        total += count
    }
    return total
}

public func drain(path: String) -> Int {
    let file = open(path, O_RDONLY)
    defer { close(file) }
    return drain(file)
}
