"""The benchmarks' helper in Python. With --bare it echoes lines of JSON instead, with no Bulkhead."""

import json
import sys
from dataclasses import dataclass

from bulkhead_helper import Helper

helper = Helper()


@dataclass
class Record:
    id: int
    name: str
    score: float
    flag: bool


@helper.method("mirror(records:)")
def mirror(records: list[Record]) -> list[Record]:
    return records


def serve_bare() -> None:
    with open(sys.stdout.fileno(), encoding="utf-8", closefd=False) as requests:
        for line in requests:
            records = [Record(**fields) for fields in json.loads(line)]
            print(json.dumps([vars(record) for record in records]), flush=True)


if __name__ == "__main__":
    if "--bare" in sys.argv:
        serve_bare()
    else:
        helper.serve()
