"""interface.py SEED prints the source of a helper that has a generated interface. Seed 0 has the corner cases."""

import sys
from dataclasses import dataclass

from shapes import Shape, Shapes, Value


@dataclass
class Case:
    """The helper has `sampleN` and `echoN` for it, and perhaps `relayN` and `raiseN`."""

    number: int
    shape: Shape
    values: list[Value]

    @property
    def is_relayed(self) -> bool:
        return self.number % 3 == 0


# Names and comments that a description can't take as they are, and the means to have a reply that doesn't fit.
DECLARATIONS = """
struct Reading: Codable, Error { var levels: [Double] }
#if os(Linux)
enum Twice: Codable, Error { case one, two }
#else
enum Twice: Codable, Error { case one }
#endif
enum Outer { struct Inner: Codable, Error {} }
struct OuterInner: Codable, Error { var code: Int }
func streamed<Item: Sendable>(_ items: [Item]) -> AsyncThrowingStream<Item, any Error> {
    AsyncThrowingStream { stream in items.forEach { stream.yield($0) }; stream.finish() }
}
"""
METHODS = [
    ("/// A # (comment) -> \x7f \uffff \u2028 é\n///\n///     indented\nfunc noted()", "", ""),
    ("func clash(argument2: Int, größe: Int, _ a: Int, a b: Int)", "[Int]", "[argument2, größe, a, b]"),
    ("func größe()", "", ""),
    ("func bulkheadError()", "", ""),
    ("func twin(_ a: Int)", "", ""),
    ("func twin(_ a: String)", "", ""),
    ("func `9 lives`(_ a: Int...)", "", ""),
    ("func gaps(_ items: [Int?])", "[Int?]", "items"),
    ("func number(_ text: String)", "Double", "Double(text)!"),
    ("func date(_ text: String)", "Date", "Date(timeIntervalSinceReferenceDate: Double(text)!)"),
    ("func same(_ date: Date)", "Date", "date"),
    ("func levels(_ text: String)", "Reading", "Reading(levels: [0, Double(text)!])"),
    ("func refuse(_ text: String)", "", "throw Reading(levels: [Double(text)!])"),
    ("func scalar(_ code: UInt32)", "String", "String(Unicode.Scalar(code)!)"),
    ("func complain(_ code: UInt32)", "", "throw Complaint(description: scalar(code))"),
]


def generate(seed: int) -> tuple[list[Case], str]:
    shapes = Shapes(seed)
    chosen = shapes.corners() if seed == 0 else []
    chosen += [shapes.any_shape(3) for _ in range(40 if seed else 6)]
    cases = [Case(number, shape, [shape.make() for _ in range(3)]) for number, shape in enumerate(chosen)]
    methods = list(METHODS)
    for case in cases:
        swift, number = case.shape.swift, case.number
        samples = "".join(f"case {index}: return {value.swift}\n" for index, value in enumerate(case.values))
        methods.append(
            (f"func sample{number}(_ index: Int)", swift, f"switch index {{\n{samples}default: fatalError() }}")
        )
        methods.append((f"func echo{number}(_ value: {swift})", swift, "value"))
        if case.is_relayed:
            stream = f"AsyncThrowingStream<{swift}, any Error>"
            methods.append((f"func relay{number}(_ items: {stream})", stream, "items"))
        if case.shape.has_error_fields is not None:
            methods.append((f"func raise{number}()", "", f"throw sample{number}(0)"))
    lines = ["import Bulkhead", "import Foundation", DECLARATIONS, *shapes.declarations]
    lines += ["struct Complaint: Error, CustomStringConvertible { let description: String }"]
    lines += ["/// Made from a seed.", "protocol Generated: Sendable {"]
    lines += [f"{head} async throws -> {result or 'Void'}" for head, result, _ in methods]
    lines += ["}", "extension AppExtensionPoint { @Definition static var generated: AppExtensionPoint {"]
    lines += ['Name("generated"); Interface(Generated.self) } }', "@main struct Helper: GeneratedExtension {"]
    for head, result, body in methods:
        lines.append(f"{head} {'throws' if body.startswith('throw') else ''} -> {result or 'Void'} {{ {body} }}")
    return cases, "\n".join([*lines, "}"])


if __name__ == "__main__":
    sys.stdout.buffer.write(generate(int(sys.argv[1]))[1].encode())
