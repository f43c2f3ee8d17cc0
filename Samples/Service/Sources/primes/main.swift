// Prints how many primes lie below each number that it is given.

import Glibc
import PrimesAPI

func fail(_ message: String, status: Int32) -> Never {
    _ = write(STDERR_FILENO, message + "\n", message.utf8.count + 1)
    exit(status)
}

let limits: [Int] = CommandLine.arguments.dropFirst().compactMap { Int($0) }
guard !limits.isEmpty, limits.count == CommandLine.arguments.count - 1 else {
    fail("usage: primes LIMIT...", status: 2)
}
do {
    for limit in limits { print(try await PrimesClient().count(below: limit)) }
} catch {
    fail("primes: \(error)", status: 1)
}
