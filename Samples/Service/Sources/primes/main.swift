// Counts primes, submits numbers to be factored, and watches the results.

import Bulkhead
import Glibc
import PrimesAPI

func say(_ line: String, to descriptor: Int32 = STDOUT_FILENO) {
    _ = write(descriptor, line + "\n", line.utf8.count + 1)
}

func fail(_ message: String, status: Int32) -> Never {
    say(message, to: STDERR_FILENO)
    exit(status)
}

/// A restart ends every stream, so a subscriber asks again.
func printResults() async throws {
    while true {
        do {
            for try await result in try await PrimesClient().results() {
                say("\(result.number) = \(result.factors?.map(String.init).joined(separator: " x ") ?? "unknown")")
            }
        } catch let error as BulkheadError where error.code == .helperStopped {
            say("The service has restarted.")
        }
    }
}

func printAnswers() async throws {
    var last: Int?
    while true {
        let answers = try await PrimesClient().status().answers
        if exchange(&last, with: answers) != answers { say("Answers: \(answers)") }
        try await Task.sleep(for: .milliseconds(50))
    }
}

let words: ArraySlice<String> = CommandLine.arguments.dropFirst()
let numbers: [Int] = words.compactMap { Int($0) }
do {
    if words == ["watch"] {
        try await withThrowingTaskGroup { group in
            group.addTask { try await printResults() }
            group.addTask { try await printAnswers() }
            try await group.next()
        }
    } else if words.first == "factor", !numbers.isEmpty, numbers.count == words.count - 1 {
        for number in numbers { try await PrimesClient().submit(number) }
    } else if !numbers.isEmpty, numbers.count == words.count {
        for limit in numbers { say("\(try await PrimesClient().count(below: limit))") }
    } else {
        fail("usage: primes LIMIT... | primes factor NUMBER... | primes watch", status: 2)
    }
} catch {
    fail("primes: \(error)", status: 1)
}
