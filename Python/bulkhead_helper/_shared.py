import fcntl
import mmap
import os
from dataclasses import dataclass
from typing import IO, Any, BinaryIO

SEALS = fcntl.F_SEAL_WRITE | fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW


class SharedFile:
    """An open file that crosses a call, as Swift's `SharedFile` does.

    Make one from an open file or a file descriptor, which you may then close: this object keeps a duplicate, until the
    last reference to it has gone.
    """

    _descriptor: int = -1

    def __init__(self, file: IO[Any] | int) -> None:
        if not isinstance(file, int):
            file.flush()
        self._descriptor = os.dup(file if isinstance(file, int) else file.fileno())

    def __del__(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)

    def fileno(self) -> int:
        """The file descriptor, which still belongs to this object."""
        return self._descriptor

    def open(self) -> BinaryIO:
        """A file object for the same file, which reads or writes as the sender allowed. The caller closes it."""
        access = fcntl.fcntl(self._descriptor, fcntl.F_GETFL) & os.O_ACCMODE
        copy = os.dup(self._descriptor)
        if access == os.O_RDWR:
            return open(copy, "r+b")
        return open(copy, "wb") if access == os.O_WRONLY else open(copy, "rb")


@dataclass(frozen=True)
class SharedBuffer:
    """Bytes that cross a call in shared memory, as Swift's `SharedBuffer` does. Received bytes are read-only."""

    data: bytes | mmap.mmap


def adopt(descriptor: int) -> SharedFile:
    """Takes the descriptor over, and keeps it from the programs that a handler runs."""
    try:
        return SharedFile(descriptor)
    finally:
        os.close(descriptor)


def map_buffer(file: SharedFile) -> SharedBuffer:
    if fcntl.fcntl(file, fcntl.F_GET_SEALS) & SEALS != SEALS:
        raise ValueError("a buffer is not sealed")
    size = os.fstat(file.fileno()).st_size
    # Whoever first reads a page that the sender never wrote pays for it.
    first_hole = os.lseek(file.fileno(), 0, os.SEEK_HOLE) if size else 0
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    if first_hole != size:
        raise ValueError("a SharedBuffer must have no holes: its sender has to write every page")
    # Private, because kernels before 6.7 refuse even a read-only shared mapping of a sealed memfd.
    return SharedBuffer(mmap.mmap(file.fileno(), size, mmap.MAP_PRIVATE, mmap.PROT_READ) if size else b"")


def reserve(buffer: SharedBuffer) -> mmap.mmap:
    """RLIMIT_DATA doesn't count a memfd, so a buffer's maker holds as much private address space, untouched."""
    try:
        return mmap.mmap(-1, max(memoryview(buffer.data).nbytes, 1), mmap.MAP_PRIVATE)
    except OSError as error:
        raise ValueError(f"can't make a SharedBuffer within the helper's MemoryLimit: {error.strerror}") from None


def seal_buffer(buffer: SharedBuffer) -> SharedFile:
    # By this name, a launcher tells whose memory it is.
    file = adopt(os.memfd_create(f"bulkhead-buffer-{os.getpid()}", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING))
    with file.open() as contents:
        contents.write(buffer.data)
    fcntl.fcntl(file, fcntl.F_ADD_SEALS, SEALS)
    return file
