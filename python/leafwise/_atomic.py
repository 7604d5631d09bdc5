"""Writing files so that a full disk or a kill leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

# Many short pieces, such as the columns of a small Dataset, then take one system call.
_BUFFER_BYTES = 1 << 16


@contextmanager
def atomic_writer(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends without an exception."""
    path = os.fspath(path)
    replaces_a_file = os.path.exists(path)
    if replaces_a_file and not os.path.isfile(path):
        with open(path, "wb") as stream:  # A pipe or a device, which must not be replaced.
            yield stream
        return
    target = os.path.realpath(path) if os.path.islink(path) else path  # A link stays one.
    draft = os.path.join(os.path.dirname(target), f".leafwise-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb", _BUFFER_BYTES) as file:
            if replaces_a_file:
                shutil.copymode(target, draft)
            yield file
            if replaces_a_file:  # Even a power cut must leave one of the two whole.
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.filename == draft:
            error.filename = path
        raise


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Replaces `path` with `text` in UTF-8."""
    with atomic_writer(path) as file:
        file.write(text.encode())
