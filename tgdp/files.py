"""The files of a private directory: written whole or not at all, and versioned."""

import fcntl
import os
import tempfile
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from tgdp.errors import InputError, TgdpError

FORMAT_VERSION = 1

Settings = TypeVar("Settings", bound=msgspec.Struct)
PathLike = str | os.PathLike[str]


def make_private_directory(path: Path) -> None:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.chmod(0o700)


def write_whole(path: Path, *parts: bytes | bytearray | memoryview, durable: bool = True) -> None:
    """Replaces `path`, readable by its owner alone. A crash leaves the old file or the new."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(parts)
            file.flush()
            if durable:
                os.fsync(descriptor)
                if hasattr(os, "posix_fadvise"):  # or stored vectors would fill the page cache
                    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        Path(draft).replace(path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise
    if durable:
        with _opened(path.parent) as directory:
            os.fsync(directory)


def write_settings(path: Path, settings: msgspec.Struct) -> None:
    content = {"version": FORMAT_VERSION, **msgspec.to_builtins(settings)}
    write_whole(path, msgspec.toml.encode(content))


def read_settings(path: Path, kind: type[Settings]) -> Settings:
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if (version := content.pop("version", None)) == FORMAT_VERSION:
            return msgspec.convert(content, kind)
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"{path} cannot be read: {error}. Correct it, or restore it") from None
    raise InputError(
        f"{path} has format version {version}, and this tgdp reads {FORMAT_VERSION}: "
        "use the release that wrote it, or a later one"
    )


def stamp(path: Path) -> tuple[int, ...] | None:
    """Something that changes whenever the file does."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


@contextmanager
def editing(directory: Path) -> Iterator[None]:
    """Lets one command at a time read, change and write a directory's settings."""
    with _opened(directory) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def daemon_lock(directory: Path) -> Iterator[None]:
    """Held by the one daemon that runs on `directory`. The kernel frees it if that dies."""
    with _opened(directory / "daemon.pid", os.O_RDWR | os.O_CREAT) as descriptor:
        # `daemon_pid` holds the lock for an instant, so one failure proves nothing.
        for _ in range(10):
            if _try_lock(descriptor, fcntl.LOCK_EX):
                break
            time.sleep(0.02)
        else:
            pid = daemon_pid(directory)
            raise TgdpError(f"a daemon (process {pid}) already runs on {directory}: stop it first")
        os.pwrite(descriptor, b"%10d\n" % os.getpid(), 0)
        yield


def daemon_pid(directory: Path) -> int | None:
    """The process that runs on `directory`, if any does."""
    try:
        with _opened(directory / "daemon.pid") as descriptor:
            if _try_lock(descriptor, fcntl.LOCK_SH):
                return None
            return int(os.read(descriptor, 16) or 0) or None
    except FileNotFoundError:
        return None


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _opened(path: Path, flags: int = os.O_RDONLY) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
