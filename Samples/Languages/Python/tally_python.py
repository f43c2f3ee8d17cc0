"""Serves the Counter interface, which is in Sources/TallyAPI/Counter.swift."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bulkhead_helper import Helper, SharedBuffer, SharedFile, TypedError

helper = Helper()


@dataclass
class Tally:
    lines: int
    words: int
    bytes: int


def count(chunks: Iterable[bytes]) -> Tally:
    lines = words = size = 0
    in_word = False
    for chunk in filter(None, chunks):
        lines += chunk.count(b"\n")
        words += len(chunk.split())
        if in_word and not chunk[:1].isspace():
            words -= 1  # Its start was counted in the previous chunk.
        in_word = not chunk[-1:].isspace()
        size += len(chunk)
    return Tally(lines, words, size)


def only_text(chunks: Iterable[bytes]) -> Iterator[bytes]:
    offset = 0
    for chunk in chunks:
        if 0 in chunk:
            raise TypedError("CountError", {"notText": {"offset": offset + chunk.index(0)}})
        offset += len(chunk)
        yield chunk


@helper.method("tally(_:)")
def tally(text: str) -> Tally:
    return count([text.encode()])


@helper.method("tally(contentsOf:)")
def tally_file(file: SharedFile) -> Tally:
    return count(only_text(helper.read(file)))


@helper.method("uppercased(_:)")
def uppercased(buffer: SharedBuffer) -> SharedBuffer:
    return SharedBuffer(bytes(buffer.data).upper())


@helper.method("words(in:)")
def words(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r"\S+", text, re.ASCII))


if __name__ == "__main__":
    helper.serve()
