/// Scales an image down by averaging the pixels that fall in each new one. Rows may come in any order.
struct Shrinker {
    private struct Sum {
        /// Red, green and blue times their weight, and the weight.
        var colour: SIMD4<Double> = .zero
        var alpha: Int = 0
        var count: Int = 0
    }

    let width: Int
    let height: Int
    private let sourceHeight: Int
    /// The new column of each old one.
    private let columns: [Int]
    private var sums: [Sum]

    init(width sourceWidth: Int, height sourceHeight: Int, fitting side: Int) {
        let scale = min(1, Double(max(side, 1)) / Double(max(sourceWidth, sourceHeight)))
        let width = max(1, Int((Double(sourceWidth) * scale).rounded()))
        self.width = width
        self.sourceHeight = sourceHeight
        height = max(1, Int((Double(sourceHeight) * scale).rounded()))
        columns = (0..<sourceWidth).map { (2 * $0 + 1) * width / (2 * sourceWidth) }
        sums = Array(repeating: Sum(), count: width * height)
    }

    mutating func add(_ row: Row) {
        let start = (2 * row.y + 1) * height / (2 * sourceHeight) * width
        for (index, x) in row.columns.enumerated() {
            let pixel = row.pixels[4 * index..<4 * index + 4]
            let alpha = Int(pixel[4 * index + 3])
            // The colour of a transparent pixel must not tint its neighbours.
            let weight = Double(alpha) + 0.001
            let colour = SIMD4(Double(pixel[4 * index]), Double(pixel[4 * index + 1]), Double(pixel[4 * index + 2]), 1)
            sums[start + columns[x]].colour += colour * weight
            sums[start + columns[x]].alpha += alpha
            sums[start + columns[x]].count += 1
        }
    }

    /// As RGBA.
    var pixels: [UInt8] {
        sums.flatMap { sum in
            let mean = sum.colour / sum.colour.w
            return [mean.x, mean.y, mean.z, Double(sum.alpha) / Double(sum.count)].map { UInt8($0.rounded()) }
        }
    }
}
