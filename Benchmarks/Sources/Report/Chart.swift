/// An SVG with a pair of bars for each target that has a reference, each pair to its own scale.
func chart(of targets: [Target]) -> String {
    let (left, longest, step): (Int, Double, Int) = (250, 330, 44)
    var shapes: [String] = []
    var top = 34
    for target in targets {
        guard let reference = target.reference else { continue }
        let scale = longest / max(target.value, reference.value)
        let direction = if case .atLeast = target.bound { "more" } else { "less" }
        shapes.append(#"<text x="\#(left - 10)" y="\#(top + 12)" text-anchor="end">\#(target.title)</text>"#)
        shapes.append(
            ##"<text x="\##(left - 10)" y="\##(top + 27)" text-anchor="end" fill="#666">\##(direction) is better</text>"##
        )
        let bars = [("Bulkhead", target.value, "#1f6fb2"), (reference.name, reference.value, "#b0b0b0")]
        for (index, (name, value, colour)) in bars.enumerated() {
            let (y, width) = (top + 16 * index, max(Int(value * scale), 1))
            shapes.append(#"<rect x="\#(left)" y="\#(y)" width="\#(width)" height="14" fill="\#(colour)"/>"#)
            shapes.append(#"<text x="\#(left + width + 6)" y="\#(y + 12)">\#(name), \#(format(value))</text>"#)
        }
        top += step
    }
    return """
        <svg xmlns="http://www.w3.org/2000/svg" width="760" height="\(top)" font-family="sans-serif" font-size="13">
        <rect width="100%" height="100%" fill="white"/>
        <text x="\(left)" y="20" font-weight="bold">Bulkhead beside what each target compares it with</text>
        \(shapes.joined(separator: "\n"))
        </svg>

        """
}
