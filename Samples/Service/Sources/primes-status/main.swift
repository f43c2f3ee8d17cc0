// Shows what the service has done for all of its hosts.

import Bulkhead
import Glibc
import PrimesAPI

do {
    let status = try PrimesClient().blocking { try await $0.status() }
    print("Launched by: \(try AppExtensionPoint.primes.launchMethod)")
    print("Sieved below: \(status.sievedBelow)")
    print("Answers: \(status.answers)")
} catch {
    let line = "primes-status: \(error)\n"
    _ = write(STDERR_FILENO, line, line.utf8.count)
    exit(1)
}
