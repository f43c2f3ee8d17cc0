import inspect
import os
from collections.abc import Callable, Iterator
from typing import NoReturn, TypeVar

from ._server import Handler, Server
from ._shared import SharedFile

Function = TypeVar("Function", bound=Handler)


class Helper:
    """The handlers of one extension point's interface. Register each with `method`, and then call `serve`."""

    def __init__(self) -> None:
        self._handlers: dict[str, Handler] = {}
        self._server: Server | None = None

    def method(self, name: str) -> Callable[[Function], Function]:
        """Makes the decorated function the handler of a Swift method, which is named as in `wordCount(in:)`.

        The function gets the arguments by position, converted to the types that its annotations name. It is returned
        unchanged, so a test can call it. A function that returns an iterator, such as a generator, returns a stream.
        """
        if not isinstance(name, str) or not name.endswith((":)", "()")):
            raise ValueError(
                f'{name!r} is not a Swift method\'s name. Write it as in @helper.method("wordCount(in:)").'
            )

        def register(function: Function) -> Function:
            if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
                raise ValueError(f"The handler of {name} can't be async. Use asyncio.run inside it.")
            if name in self._handlers:
                raise ValueError(f"{name} has a handler already.")
            self._handlers[name] = function
            return function

        return register

    def serve(self) -> NoReturn:
        """Answers the host's calls, one at a time, and exits the process when the host has finished with it."""
        self._server = Server(self._handlers)
        self._server.run()

    def check_cancellation(self) -> None:
        """Ends the current call, by raising an exception, if the host has cancelled it or it has timed out.

        Call this now and then in a long handler. The host replaces a helper that stays in a call past its timeout.
        """
        if self._server:
            self._server.wait(milliseconds=0)
            self._server.raise_if_cancelled()

    def read(self, file: SharedFile) -> Iterator[bytes]:
        """The rest of a file, in chunks. Unlike a plain read, this can be cancelled while it waits for a pipe."""
        while True:
            self.check_cancellation()
            if self._server is None or self._server.wait(file):
                if not (chunk := os.read(file.fileno(), 1 << 16)):
                    return
                yield chunk
