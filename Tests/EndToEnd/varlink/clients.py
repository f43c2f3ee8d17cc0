"""Calls ./Helper, which interface.py wrote from $SEED, through the tool at $BULKHEAD."""

import copy
import json
import os
import socket
import subprocess
import time
import unittest
from typing import Any

import varlink  # type: ignore[import-not-found,import-untyped,unused-ignore]
from conformance import conforms, is_same
from interface import generate
from shapes import TEXTS, held

TOOL, SOCKET = os.environ["BULKHEAD"], "./socket"
CASES, _ = generate(int(os.environ["SEED"]))


def run(*words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        words, check=False, capture_output=True, encoding="utf-8", stdin=subprocess.DEVNULL, timeout=120
    )


class Checks(unittest.TestCase):
    def output(self, *words: str) -> str:
        result = run(*words)
        self.assertEqual(result.returncode, 0, f"{words}: {result.stderr}")
        return result.stdout

    def assert_same(self, got: Any, wanted: Any, tolerance: float = 0) -> None:
        self.assertTrue(is_same(got, wanted, tolerance), f"{got!r} is not {wanted!r}")


class Served(Checks):
    name: str

    @classmethod
    def setUpClass(cls) -> None:
        gateway = subprocess.Popen([TOOL, "varlink", "./Helper", "--listen", SOCKET])
        cls.addClassCleanup(gateway.wait)
        cls.addClassCleanup(gateway.terminate)
        socket.setdefaulttimeout(120)
        while gateway.poll() is None:
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(SOCKET) == 0:
                    break
            time.sleep(0.01)
        cls.name = cls.exchange("org.varlink.service.GetInfo", {})[0]["parameters"]["interfaces"][1]

    @staticmethod
    def exchange(method: str, parameters: dict[str, Any]) -> list[Any]:
        """The replies as they are sent, before any client has tidied them."""
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(SOCKET)
            client.sendall(json.dumps({"method": method, "parameters": parameters, "more": True}).encode() + b"\0")
            client.shutdown(socket.SHUT_WR)
            with client.makefile("rb") as replies:
                return [json.loads(reply) for reply in replies.read().split(b"\0")[:-1]]

    def open(self) -> Any:
        return self.enterContext(varlink.Client("unix:" + SOCKET).open(self.name))


class Descriptions(Served):
    def test_python_opens_it(self) -> None:
        self.assertEqual(self.open().Noted(), {})

    def test_varlinkctl_opens_it(self) -> None:
        self.assertIn(self.name, self.output("varlinkctl", "info", SOCKET))
        for name in [self.name, "org.varlink.service"]:
            # `introspect` shows even a description that it can't parse, with a warning.
            shown = run("varlinkctl", "introspect", SOCKET, name)
            self.assertEqual((shown.returncode, shown.stderr), (0, ""))
        with open("description", "w", encoding="utf-8") as file:
            file.write(self.output(TOOL, "varlink", "./Helper", "--describe"))
        self.output("varlinkctl", "validate-idl", "description")

    def test_both_would_refuse_a_bad_one(self) -> None:
        with open("description", "w") as file:
            file.write("interface a.b\ntype Empty ()\n")
        self.assertNotEqual(run("varlinkctl", "validate-idl", "description").returncode, 0)
        self.assertRaises(SyntaxError, varlink.Interface, "interface a.b\ntype Only (one)\n")

    def test_parameters_get_names_of_their_own(self) -> None:
        self.assertEqual(self.open().Clash(1, 2, 3, 4), {"result": [1, 2, 3, 4]})

    def test_every_reply_conforms(self) -> None:
        members = self.open()._interface.members
        for case in CASES:
            calls: list[tuple[str, dict[str, Any]]] = [("Sample", {"index": i}) for i in range(len(case.values))]
            if case.is_relayed:
                calls.append(("Relay", {"items": [held(case.shape, value) for value in case.values]}))
            if case.shape.has_error_fields is not None:
                calls.append(("Raise", {}))
            for verb, parameters in calls:
                method = members[f"{verb}{case.number}"]
                for reply in self.exchange(f"{self.name}.{method.name}", parameters):
                    with self.subTest(case.shape.swift, reply=reply):
                        self.assertEqual("error" in reply, verb == "Raise")
                        kind = members[reply["error"].rpartition(".")[2]].type if verb == "Raise" else method.out_type
                        self.assertTrue(conforms(parameters, method.in_type, members))
                        self.assertTrue(conforms(reply["parameters"], kind, members))


class Python(Served):
    def test_values_come_and_go(self) -> None:
        helper = self.open()
        for case in CASES:
            for index, value in enumerate(case.values):
                with self.subTest(value.swift):
                    self.assert_same(getattr(helper, f"Sample{case.number}")(index), {"result": value.varlink})
                    echo = getattr(helper, f"Echo{case.number}")(value=copy.deepcopy(value.varlink))
                    self.assert_same(echo, {"result": value.varlink})

    def test_streams(self) -> None:
        for case in filter(lambda case: case.is_relayed, CASES):
            with self.subTest(case.shape.swift):
                items = copy.deepcopy([held(case.shape, value) for value in case.values])
                replies = list(getattr(self.open(), f"Relay{case.number}")(items=items, _more=True))
                self.assert_same(replies, [{"result": value.varlink} for value in case.values] + [{}])

    def test_errors(self) -> None:
        helper = self.open()
        for case in filter(lambda case: case.shape.has_error_fields is not None, CASES):
            with self.subTest(case.shape.swift):
                with self.assertRaises(varlink.VarlinkError) as raised:
                    getattr(helper, f"Raise{case.number}")()
                wanted = case.values[0].varlink
                self.assert_same(
                    raised.exception.parameters(), wanted if case.shape.has_error_fields else {"value": wanted}
                )

    def test_an_optional_element_without_its_holder_is_not_taken_for_nil(self) -> None:
        items = [{"value": 0}, {"isNil": True}]
        self.assertEqual(self.open().Gaps(items), {"result": items})
        for item in [1, 0, {"vlaue": 1}]:
            with self.subTest(item), self.assertRaises(varlink.InvalidParameter):
                self.open().Gaps([item])

    def test_the_ends_of_a_double(self) -> None:
        for number in [5e-324, 1.7976931348623157e308, -0.0]:
            self.assert_same(self.open().Number(repr(number)), {"result": number})


class Varlinkctl(Served):
    def call(self, method: str, parameters: dict[str, Any], *options: str) -> list[Any]:
        text = self.output(
            "varlinkctl", "call", "--json=short", *options, SOCKET, f"{self.name}.{method}", json.dumps(parameters)
        )
        return [json.loads(line.lstrip("\x1e")) for line in text.split("\n") if line]

    def test_values_come_and_go(self) -> None:
        for case in CASES:
            for index, value in enumerate(case.values):
                with self.subTest(value.swift):
                    wanted = [{"result": value.varlink}]
                    self.assert_same(self.call(f"Sample{case.number}", {"index": index}), wanted, 1e-12)
                    self.assert_same(self.call(f"Echo{case.number}", {"value": value.varlink}), wanted, 1e-12)

    def test_streams(self) -> None:
        for case in filter(lambda case: case.is_relayed, CASES):
            items = [held(case.shape, value) for value in case.values]
            with self.subTest(case.shape.swift):
                replies = self.call(f"Relay{case.number}", {"items": items}, "--more")
                self.assert_same(replies, [{"result": value.varlink} for value in case.values] + [{}], 1e-12)

    def test_awkward_characters(self) -> None:
        for letter in set("".join(TEXTS)) - set("plainfAEC"):
            self.assertEqual(self.call("Scalar", {"code": ord(letter)}), [{"result": letter}])

    def test_what_systemd_cannot_read_fails_there_and_reaches_python(self) -> None:
        for code in [0, 0xFFFF]:
            parameters = json.dumps({"code": code})
            self.assertNotEqual(run("varlinkctl", "call", SOCKET, f"{self.name}.Scalar", parameters).returncode, 0)
            self.assertEqual(self.open().Scalar(code), {"result": chr(code)})
            complaint = run("varlinkctl", "call", SOCKET, f"{self.name}.Complain", parameters)
            self.assertIn(f"{self.name}.BulkheadError", complaint.stderr)


class Shell(Checks):
    def test_call_takes_what_it_prints(self) -> None:
        for case in CASES:
            with self.subTest(case.values[0].swift):
                printed = self.output(TOOL, "call", "./Helper", f"sample{case.number}", "[0]")
                self.assert_same(json.loads(printed), case.values[0].shell)
                self.assertEqual(self.output(TOOL, "call", "./Helper", f"echo{case.number}", f"[{printed}]"), printed)

    def test_even_a_date_that_is_not_finite(self) -> None:
        printed = self.output(TOOL, "call", "./Helper", "date", '["inf"]')
        self.assertEqual(self.output(TOOL, "call", "./Helper", "same", f"[{printed}]"), printed)


class Misfits(Served):
    def test_a_float_that_is_not_finite_is_an_error(self) -> None:
        places = {"Number": "result", "Date": "result", "Levels": "result.levels[1]", "Refuse": "Reading.levels[0]"}
        for method, place in places.items():
            [control] = self.exchange(f"{self.name}.{method}", {"text": "1"})
            self.assertEqual(control.get("error"), f"{self.name}.Reading" if method == "Refuse" else None)
            for text in ["inf", "-inf", "nan"]:
                with self.subTest(method, text=text):
                    [reply] = self.exchange(f"{self.name}.{method}", {"text": text})
                    self.assertEqual(reply.get("error"), f"{self.name}.BulkheadError")
                    self.assertIn(
                        f"'{place}' is {text}, which varlink's float can't hold", reply["parameters"]["message"]
                    )


unittest.main()
