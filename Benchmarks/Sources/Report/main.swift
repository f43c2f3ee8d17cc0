// Reads the lines of JSON that several rounds of benchmarks print, and prints a Markdown table of their medians.

import FoundationEssentials

struct Reading: Decodable {
    let peer: String
    let `case`: String
    let value: Double
}

let subject: String = "bulkhead"
let peerNames: KeyValuePairs<String, String> = [
    subject: "Bulkhead", "floor": "bare socket", "floor-epoll": "socket in epoll",
    "floor-shm": "spinning on shared memory",
    "floor-memfd": "bare memfd", "sdbus": "sd-bus", "capnp": "Cap'n Proto", "grpc": "gRPC",
]
let caseNames: KeyValuePairs<String, String> = [
    "small.p50": "small call, median, µs", "small.p99": "small call, p99, µs", "small.cpu": "small call, CPU, µs",
    "pipelined": "64 in flight, calls/s", "records": "1,000 records, µs", "bulk": "16 MiB, µs",
    "cold": "first call, µs",
]

func format(_ value: Double, places: Int) -> String {
    var digits = String(Int((value * (0..<places).reduce(1) { scale, _ in scale * 10 }).rounded()))
    digits = String(repeating: "0", count: max(places + 1 - digits.count, 0)) + digits
    return places == 0 ? digits : "\(digits.dropLast(places)).\(digits.suffix(places))"
}

var values: [[String]: [Double]] = [:]
while let line = readLine() {
    let reading = try JSONDecoder().decode(Reading.self, from: Data(line.utf8))
    values[[reading.peer, reading.case], default: []].append(reading.value)
}
let medians: [[String]: Double] = values.mapValues { values in
    let sorted = values.sorted()
    return (sorted[(sorted.count - 1) / 2] + sorted[sorted.count / 2]) / 2
}

let peers = peerNames.filter { peer in medians.keys.contains { $0[0] == peer.key } }
var rows: [[String]] = [["Case"] + peers.map(\.value)]
for (name, title) in caseNames {
    let cells = peers.map { peer, _ -> String in
        guard let value = medians[[peer, name]] else { return "" }
        let text = format(value, places: value < 100 ? 1 : 0)
        guard peer != subject, let own = medians[[subject, name]] else { return text }
        return "\(text) (\(format(own / value, places: 2))×)"
    }
    rows.append([title] + cells)
}
let widths: [Int] = rows[0].indices.map { column in rows.map { $0[column].count }.max() ?? 0 }
rows.insert(widths.map { String(repeating: "-", count: $0) }, at: 1)
for row in rows {
    print(
        "| " + zip(row, widths).map { $0 + String(repeating: " ", count: $1 - $0.count) }.joined(separator: " | ")
            + " |")
}
print("\nIn brackets: Bulkhead's figure divided by the peer's. Below 1 is better for times, and above 1 for calls/s.")
