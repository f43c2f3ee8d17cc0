import Foundation
import Testing

@Suite struct FuzzTests {
    static let names = ["frames", "bodies", "session", "manifest"]

    @Test(arguments: names) func seedsAreAccepted(name: String) throws {
        let target = try #require(fuzzTarget(named: name))
        for seed in try target.seeds() { #expect(target.run(seed) == true) }
    }

    @Test(arguments: names) func damagedSeedsBreakNoRule(name: String) throws {
        let target = try #require(fuzzTarget(named: name))
        var state: UInt32 = 1
        var refused = 0
        for var input in try target.seeds() {
            let original = input
            for round in 0..<100 {
                if round % 4 == 0 { input = original }
                input[Int(rand_r(&state)) % input.count] = UInt8(truncatingIfNeeded: rand_r(&state) >> (round % 2 * 26))
                if !target.run(input) { refused += 1 }
            }
        }
        #expect(refused > 0)
    }
}
