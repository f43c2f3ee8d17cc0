"""Makes Swift types and values at random. Each value's JSON follows the manual, not the tool's code."""

import base64
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Value:
    swift: str
    varlink: Any
    shell: Any  # As `bulkhead call` prints it.


@dataclass
class Shape:
    swift: str
    make: Callable[[], Value]
    needs_holder: bool = False
    is_optional: bool = False
    is_codable: bool = True
    # For a type that can be thrown, whether its fields are the error's parameters.
    has_error_fields: bool | None = None


FIELDS = ["from", "type", "method", "error", "interface", "int", "string", "object", "value", "a_b", "Upper", "x1"]
NOT_FIELDS = ["_id", "größe", "a__b", "last_", "\u212aelvin"]
TYPE_NAMES = ["Item", "Tuple", "ListOfInt", "Größe", "_hidden", "lower", "Echo1", "日本", "A_B", "AB"]
TEXTS = ["", "plain", '"\\/', "\x7f", "\x01\x1f\t\r\n", "é\u0301😀", "\x85\u2028\ufeff", "inf", "AAEC", "\U0010fffd"]
INTEGERS = {
    f"{sign}Int{bits}": (0, 2 ** int(bits or 64) - 1)
    if sign
    else (-(2 ** (int(bits or 64) - 1)), 2 ** (int(bits or 64) - 1) - 1)
    for sign in ["", "U"]
    for bits in ["", "8", "16", "32", "64", "128"]
}


def quoted(text: str) -> str:
    return '"' + "".join(letter if letter.isalnum() else f"\\u{{{ord(letter):x}}}" for letter in text) + '"'


def same(swift: str, json: Any) -> Value:
    return Value(swift, json, json)


def boxed(swift: str, shell: Any) -> Value:
    is_plain = isinstance(shell, dict) and list(shell) != ["_value"]
    return Value(swift, shell if is_plain else {"_value": shell}, shell)


def held(shape: Shape, value: Value) -> Any:
    if shape.needs_holder and value.varlink is None:
        return {"value": None, "isNil": True}
    return {"value": value.varlink} if shape.needs_holder else value.varlink


class Shapes:
    def __init__(self, seed: int) -> None:
        self.dice = random.Random(seed)
        self.declarations: list[str] = []
        self.names = self.dice.sample(TYPE_NAMES, len(TYPE_NAMES))
        self.text = self.among("String", [same(quoted(text), text) for text in TEXTS])
        self.integers = {name: self.integer(name) for name in INTEGERS}
        floats = [0.0, -0.0, 0.1, -2.5, 3.0, 1e-7]
        uuid = "123E4567-E89B-12D3-A456-426614174000"
        url = "https://example.org/a%20b?c"
        self.data = Shape("Data", self.make_data)
        self.singles = [
            self.text,
            self.data,
            *self.integers.values(),
            self.among("Bool", [same("true", True), same("false", False)]),
            self.among("Double", [same(repr(number), number) for number in [*floats, 1e100, 2.0**53, 1 / 3]]),
            self.among("Float", [same(repr(number), number) for number in [*floats, 123456792.0]]),
            self.among("Date", [same("Date(timeIntervalSinceReferenceDate: -1.5)", -1.5)]),
            self.among("UUID", [same(f'UUID(uuidString: "{uuid}")!', uuid)]),
            self.among("URL", [Value(f'URL(string: "{url}")!', url, {"relative": url})]),
            self.among(
                "DateInterval",
                [
                    same(
                        "DateInterval(start: Date(timeIntervalSinceReferenceDate: 1), duration: 2)",
                        {"start": 1, "duration": 2},
                    )
                ],
            ),
            self.among("Range<Int>", [boxed("(1..<3)", [1, 3])]),
            self.among("Duration", [boxed("Duration.seconds(1)", [0, 10**18])]),
        ]

    def among(self, swift: str, values: list[Value]) -> Shape:
        """It gives each value in turn, so that none is missed."""
        order = self.dice.sample(values, len(values))

        def make() -> Value:
            order.append(order.pop(0))
            return order[-1]

        return Shape(swift, make)

    def declare(self, template: str) -> str:
        name = self.names.pop() if self.names else f"Type{len(self.declarations)}"
        self.declarations.append(template.replace("NAME", name))
        return name

    # Single values

    def integer(self, name: str) -> Shape:
        least, most = INTEGERS[name]
        numbers = [least, most, 1]
        return self.among(name, [Value(str(n), str(n) if most >= 2**63 else n, n) for n in numbers])

    def some_bytes(self) -> tuple[list[int], str]:
        data = self.dice.randbytes(self.dice.randrange(4))
        return list(data), base64.b64encode(data).decode()

    def make_data(self) -> Value:
        numbers, text = self.some_bytes()
        return same(f"Data({numbers} as [UInt8])", text)

    # Collections

    def optional(self, wrapped: Shape) -> Shape:
        if wrapped.is_optional:
            return wrapped

        def make() -> Value:
            return wrapped.make() if self.dice.randrange(3) else same("nil", None)

        return Shape(f"{wrapped.swift}?", make, needs_holder=True, is_optional=True, is_codable=wrapped.is_codable)

    def array(self, element: Shape) -> Shape:
        def make() -> Value:
            items = [element.make() for _ in range(self.dice.randrange(3))]
            shell: Any = [item.shell for item in items]
            if element.swift == "UInt8":
                shell = base64.b64encode(bytes(shell)).decode()
            return Value(f"[{', '.join(item.swift for item in items)}]", [held(element, item) for item in items], shell)

        return Shape(f"[{element.swift}]", make, needs_holder=True, is_codable=element.is_codable)

    def set_of(self, element: Shape) -> Shape:
        def make() -> Value:
            item = element.make()
            return Value(f"[{item.swift}]", [item.varlink], [item.shell])

        return Shape(f"Set<{element.swift}>", make, needs_holder=True)

    def dictionary(self, key: Shape, element: Shape) -> Shape:
        is_map = key.swift in ["String", "Int"]

        def make() -> Value:
            name, item = key.make(), element.make()
            swift = f"[{name.swift}: {item.swift}]"
            if is_map:
                return Value(swift, {str(name.shell): held(element, item)}, {str(name.shell): item.shell})
            return boxed(swift, [name.shell, item.shell])

        return Shape(f"[{key.swift}: {element.swift}]", make, needs_holder=is_map, is_codable=element.is_codable)

    def tuple_of(self, parts: list[Shape]) -> Shape:
        labels = self.dice.sample(["width", "type", "größe", "", "", ""], len(parts))
        names = [label if label.isascii() and label else f"item{index + 1}" for index, label in enumerate(labels)]

        def spell(texts: list[str]) -> str:
            pairs = zip(labels, texts, strict=True)
            return f"({', '.join(f'{label}: {text}' if label else text for label, text in pairs)})"

        def make() -> Value:
            items = [part.make() for part in parts]
            fields = {name: item.varlink for name, item in zip(names, items, strict=True)}
            return Value(spell([item.swift for item in items]), fields, [item.shell for item in items])

        return Shape(spell([part.swift for part in parts]), make, is_codable=False)

    # Declared types

    def record(self, name: str, fields: dict[str, Shape], is_described: bool) -> Shape:
        def make() -> Value:
            items = {key: field.make() for key, field in fields.items()}
            swift = f"{name}({', '.join(f'`{key}`: {item.swift}' for key, item in items.items())})"
            shell = {key: item.shell for key, item in items.items()}
            return Value(swift, {key: item.varlink for key, item in items.items()} if is_described else shell, shell)

        return Shape(name, make)

    def structure(self, parts: list[Shape], odd_name: bool = False) -> Shape:
        keys = self.dice.sample(FIELDS, len(parts))
        if odd_name:
            keys[0] = self.dice.choice(NOT_FIELDS)
        fields = dict(zip(keys, parts, strict=True))
        members = "; ".join(f"var `{key}`: {part.swift}" for key, part in fields.items())
        shape = self.record(self.declare(f"struct NAME: Codable, Error {{ {members} }}"), fields, not odd_name)
        shape.has_error_fields = not odd_name
        return shape

    def shared_annotation(self, part: Shape) -> Shape:
        name = self.declare(f"struct NAME: Codable {{ var from, to: {part.swift} }}")
        return self.record(name, {"from": part, "to": part}, True)

    def generic(self, part: Shape) -> Shape:
        name = self.declare("struct NAME<T: Codable & Sendable>: Codable { var value: T }")
        return self.record(f"{name}<{part.swift}>", {"value": part}, False)

    def plain_class(self, part: Shape) -> Shape:
        members = f"let part: {part.swift}; init(part: {part.swift}) {{ self.part = part }}"
        return self.record(self.declare(f"final class NAME: Codable, Sendable {{ {members} }}"), {"part": part}, False)

    def recursive(self, part: Shape) -> Shape:
        name = self.declare(f"struct NAME: Codable {{ var part: {part.swift}; var rest: [[NAME]] }}")
        inner = self.record(name, {"part": part, "rest": Shape("", lambda: same("[]", []))}, True)
        return self.record(name, {"part": part, "rest": self.array(self.array(inner))}, True)

    def alias(self, part: Shape) -> Shape:
        name = self.declare(f"typealias NAME = {part.swift}")
        return Shape(name, part.make, part.needs_holder, part.is_optional, part.is_codable)

    def enum(self, count: int, raw: str = "", odd_name: bool = False) -> Shape:
        cases = self.dice.sample(FIELDS, count)
        if odd_name:
            cases[0] = self.dice.choice(NOT_FIELDS)
        name = self.declare(f"enum NAME: {raw + ', ' if raw else ''}Codable, Error {{ case `{'`, `'.join(cases)}` }}")
        values = []
        for index, case in enumerate(cases):
            shell = {"": {case: {}}, "String": case}.get(raw, index)
            values.append(Value(f"{name}.`{case}`", shell if raw or odd_name else case, shell))
        shape = self.among(name, values)
        shape.has_error_fields = False
        return shape

    def payloads(self, first: Shape, second: Shape) -> Shape:
        name = self.declare(f"enum NAME: Codable, Error {{ case bare, full({first.swift}, label: {second.swift}) }}")

        def make() -> Value:
            if not self.dice.randrange(3):
                return same(f"{name}.bare", {"bare": {}})
            one, other = first.make(), second.make()
            return same(
                f"{name}.full({one.swift}, label: {other.swift})", {"full": {"_0": one.shell, "label": other.shell}}
            )

        return Shape(name, make, has_error_fields=False)

    def own_coding(self, swift: str, values: list[tuple[str, Any]]) -> Shape:
        """A type that codes itself as a value of another."""
        name = self.declare(
            f"""struct NAME: Codable {{
    let inner: {swift}
    init(_ inner: {swift}) {{ self.inner = inner }}
    init(from decoder: any Decoder) throws {{ inner = try decoder.singleValueContainer().decode({swift}.self) }}
    func encode(to encoder: any Encoder) throws {{ var one = encoder.singleValueContainer(); try one.encode(inner) }}
}}"""
        )
        return self.among(name, [boxed(f"{name}({literal})", shell) for literal, shell in values])

    def oddities(self) -> list[Shape]:
        """Types whose coding the source shows only in part, or that travel outside the message."""

        def one(template: str, arguments: str, varlink: Any, shell: Any) -> Shape:
            name = self.declare(template)
            return self.among(name, [Value(f"{name}({arguments})", varlink, shell)])

        keys = 'enum CodingKeys: String, CodingKey { case size = "Size" }'
        inferred = "var count = 1, list = [1], none = Int?.none; let fixed = true"
        seen = {"count": 1, "list": [1], "none": None, "fixed": True}
        key = self.declare("enum NAME: String, Codable, CodingKeyRepresentable { case key }")
        decimal = {"exponent": -1, "isCompact": True, "isNegative": False, "length": 1, "mantissa": [15] + [0] * 7}
        return [
            one(f"struct NAME: Codable {{ var size: UInt, local = 0; {keys} }}", "size: 1", {"Size": "1"}, {"Size": 1}),
            one(
                f"struct NAME: Codable {{ {inferred} }}",
                "",
                seen | {"list": {"_value": [1]}, "none": {"_value": None}},
                seen,
            ),
            one("struct NAME: OptionSet, Codable { let rawValue: Int }", "rawValue: 5", {"_value": 5}, 5),
            self.among(f"[{key}: Int]", [same("[.key: 1]", {"key": 1})]),
            self.among("Decimal", [same('Decimal(string: "1.5")!', decimal)]),
            self.among("Float16", [same("0.5", 0.5)]),
            self.among("DateComponents", [same("DateComponents(year: 2001)", {"year": 2001})]),
            self.among("SharedBuffer", [same("(try! SharedBuffer(copying: Data([0, 1, 2])))", "AAEC")]),
        ]

    def inner_stream(self, element: Shape) -> Shape:
        """A stream that is not the whole of a result is an array."""
        items, swift = self.array(element), f"AsyncThrowingStream<{element.swift}, any Error>"

        def make() -> Value:
            value = items.make()
            return Value(f"streamed({value.swift})", value.varlink, value.shell)

        return self.tuple_of([self.text, Shape(swift, make, needs_holder=True, is_codable=False)])

    # Mixtures

    def any_shape(self, depth: int, must_be_codable: bool = False) -> Shape:
        if depth == 0:
            # Only `corners` has Int128, as Swift 6.3 miscompiles some tuples that have one and a type of no size.
            return self.dice.choice([shape for shape in self.singles if not shape.swift.endswith("128")])

        def part(codable: bool = True) -> Shape:
            return self.any_shape(self.dice.randrange(depth), codable)

        def parts(least: int, codable: bool = True) -> list[Shape]:
            return [part(codable) for _ in range(self.dice.randint(least, 3))]

        keys = [self.text, self.integers["Int"], self.integers["Int16"]]
        makers: list[Callable[[], Shape]] = [
            lambda: self.optional(part(must_be_codable)),
            lambda: self.array(part(must_be_codable)),
            lambda: self.array(self.optional(part(must_be_codable))),
            lambda: self.dictionary(self.dice.choice(keys), part(must_be_codable)),
            lambda: self.structure(parts(0)),
            lambda: self.structure(parts(1), odd_name=True),
            lambda: self.enum(
                self.dice.randint(1, 3), self.dice.choice(["", "String", "Int"]), self.dice.random() < 0.3
            ),
            lambda: self.payloads(part(), part()),
            lambda: self.dice.choice([self.generic, self.plain_class, self.recursive, self.shared_annotation])(part()),
            lambda: self.alias(self.array(part(must_be_codable))),
        ]
        if not must_be_codable:
            makers += [lambda: self.tuple_of(parts(2, codable=False))] * 2
        return self.dice.choice(makers)()

    def corners(self) -> list[Shape]:
        """Those that chance might miss."""
        number, byte = self.integers["Int"], self.integers["UInt8"]
        own = self.own_coding("[String: Int]", [('["_value": 1]', {"_value": 1}), ('["value": 1]', {"value": 1})])
        empty = self.structure([])
        return [
            *(self.structure(self.singles[start : start + 8]) for start in range(0, len(self.singles), 8)),
            self.array(self.text),
            self.integers["UInt64"],
            self.enum(1),
            self.enum(1, "String"),
            self.enum(2, "UInt64"),
            empty,
            self.array(self.optional(empty)),
            self.array(byte),
            self.tuple_of([self.set_of(byte), self.array(self.array(byte))]),
            self.shared_annotation(number),
            self.structure(self.oddities()),
            self.inner_stream(self.array(byte)),
            self.dictionary(self.text, self.optional(self.array(self.recursive(self.enum(2))))),
            self.payloads(self.array(byte), self.plain_class(self.data)),
            self.structure(
                [
                    own,
                    self.own_coding("Data", [("Data([1, 2])", [1, 2])]),
                    self.own_coding("Int?", [("nil", None), ("1", 1)]),
                ]
            ),
        ]
