import PrimesAPI

/// One of these serves every host. It exits when it is idle, so all that it keeps is a cache.
@main
actor PrimesService: PrimesExtension {
    private var primes: [Int] = []
    private var current: Status = Status()

    func status() -> Status { current }

    func count(below limit: Int) throws -> Int {
        guard (0...OutOfRange.largest).contains(limit) else { throw OutOfRange() }
        if limit > current.sievedBelow { sieve(below: limit) }
        current.answers += 1
        return primes.firstIndex { $0 >= limit } ?? primes.count
    }

    private func sieve(below limit: Int) {
        var isComposite = [Bool](repeating: false, count: limit)
        primes = []
        for number in stride(from: 2, to: limit, by: 1) where !isComposite[number] {
            primes.append(number)
            for multiple in stride(from: number * number, to: limit, by: number) { isComposite[multiple] = true }
        }
        current.sievedBelow = limit
    }
}
