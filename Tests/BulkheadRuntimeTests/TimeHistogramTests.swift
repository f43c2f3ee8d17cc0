import BulkheadRuntime
import Testing

@Suite struct TimeHistogramTests {
    @Test func eachRankIsWithinAnEighthOfItsTime() {
        var times: [Int64] = Array(0...40) + [.max]
        for power: Int64 in (6...62).map({ 1 << $0 }) { times += [power - 1, power, power + 1, power / 2 * 3] }
        var histogram = TimeHistogram()
        for time in times.shuffled() { histogram.add(nanoseconds: time) }
        for (index, time) in times.sorted().enumerated() {
            #expect((0...time / 8).contains(histogram.nanoseconds(covering: index + 1) - time))
        }
        #expect(histogram.count == times.count && histogram.total == times.reduce(0) { $0 + Int128($1) })
    }
}
