import FoundationEssentials
import Glibc

public struct ProgramFailure: Error {}

/// Starts a program. With `output`, that descriptor takes the place of its `stream`.
public func spawn(_ words: [String], sending stream: Int32 = STDOUT_FILENO, to output: Int32? = nil) throws -> pid_t {
    var (actions, process) = (posix_spawn_file_actions_t(), pid_t())
    let arguments = words.map { strdup($0) }
    defer { for argument in arguments { free(argument) } }
    guard posix_spawn_file_actions_init(&actions) == 0 else { throw ProgramFailure() }
    defer { posix_spawn_file_actions_destroy(&actions) }
    if let output { posix_spawn_file_actions_adddup2(&actions, output, stream) }
    guard posix_spawn(&process, words[0], &actions, nil, arguments + [nil], environ) == 0 else {
        throw ProgramFailure()
    }
    return process
}

/// Runs a program to its end, and returns what it wrote to one stream.
public func output(of words: [String], from stream: Int32 = STDOUT_FILENO, status expected: Int32 = 0) throws -> String
{
    var (ends, status): ([Int32], Int32) = ([-1, -1], 0)
    guard pipe(&ends) == 0 else { throw ProgramFailure() }
    defer { close(ends[0]) }
    let process = try spawn(words, sending: stream, to: ends[1])
    close(ends[1])
    let output = receive(from: ends[0])
    guard waitpid(process, &status, 0) == process, status == expected << 8 else { throw ProgramFailure() }
    return String(decoding: output, as: UTF8.self)
}

public func send(_ data: Data, to descriptor: Int32) {
    precondition(data.withUnsafeBytes { write(descriptor, $0.baseAddress, $0.count) } == data.count)
}

/// Reads to the end, or until a read ends with the byte `last`.
public func receive(from descriptor: Int32, until last: UInt8? = nil) -> Data {
    let piece = UnsafeMutableBufferPointer<UInt8>.allocate(capacity: 64 << 10)
    defer { piece.deallocate() }
    var data = Data()
    while last == nil || data.last != last, case let count = read(descriptor, piece.baseAddress, piece.count), count > 0
    {
        data.append(piece.baseAddress!, count: count)
    }
    return data
}
