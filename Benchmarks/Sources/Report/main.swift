// Reads the lines of JSON that several rounds of benchmarks print, and prints their medians as Markdown tables.

let readings: Readings = try Readings(lines: AnySequence { AnyIterator { readLine() } })
let targets: [Target] = Target.all(in: readings)
print(markdown([["Case", "Bulkhead", "Compared with", "Ratio", "Target", "Met"]] + targets.map(\.row)))
print(markdown(readings.peerRows))
print(markdown(readings.typeRows))
print(markdown(readings.featureRows))
print(markdown(readings.otherRows))
print(markdown(readings.launchRows))
print(markdown(readings.blockingRows))
print(markdown(readings.languageRows))
print(markdown(readings.scalingRows), terminator: "")
