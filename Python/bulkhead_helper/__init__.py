"""Serves a Bulkhead extension point from Python. docs/other-languages.md, in Bulkhead's checkout, is the manual."""

from ._errors import TypedError
from ._helper import Helper
from ._shared import SharedBuffer, SharedFile

__all__ = ["Helper", "SharedBuffer", "SharedFile", "TypedError"]
