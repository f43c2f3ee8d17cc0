import PrimesAPI

/// Does one job in a process of its own, so that a slow one holds nothing else up.
@main
struct PrimesWorker: FactoringExtension {
    func factors(of number: Int) -> [Int] {
        var (rest, divisor, factors) = (number, 2, [Int]())
        while divisor <= rest / divisor {
            if rest.isMultiple(of: divisor) {
                factors.append(divisor)
                rest /= divisor
            } else {
                divisor += 1
            }
        }
        return factors + [rest]
    }
}
