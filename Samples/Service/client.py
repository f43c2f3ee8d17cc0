"""Calls the service over varlink, with the stock package: pip install varlink.

    client.py SOCKET LIMIT NUMBER

It counts the primes below LIMIT, has NUMBER factored, and waits for that result.
"""

import sys
import threading

import varlink  # type: ignore[import-not-found,import-untyped,unused-ignore]

INTERFACE = "org.example.primes.primes"


def submit_until(done: threading.Event, address: str, number: int) -> None:
    """The subscription may not have reached the service yet, and it gets only later results."""
    with varlink.Client(address).open(INTERFACE) as primes:
        while not done.wait(0.5):
            primes.Submit(number)


def main() -> int:
    address, limit, number = "unix:" + sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    with varlink.Client(address).open(INTERFACE) as primes:
        try:
            print(primes.Count(below=limit)["result"])
        except varlink.VarlinkError as error:
            print(error.error(), error.parameters(), file=sys.stderr)
            return 1
        done = threading.Event()
        threading.Thread(target=submit_until, args=(done, address, number), daemon=True).start()
        for reply in primes.Results(_more=True):
            if reply.get("result", {}).get("number") == number:
                done.set()
                print(*reply["result"]["factors"])
                return 0
    return 1


sys.exit(main())
