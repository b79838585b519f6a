"""Running schedlog's own functions in a child process, which can be killed in the middle of a call.

Calls and replies are pickled, since they name functions and classes. Only the two processes share the socket.
"""

import asyncio
import inspect
import os
import pickle
import shutil
import socket
import sys
import tempfile
import threading
from asyncio.subprocess import DEVNULL, Process
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import suppress
from typing import IO, Any, Self, TypeVar

from ...events.errors import SchedlogError
from .collector import collect_seldom
from .imports import defer_aiohttp

T = TypeVar("T")
_YIELDED, _RETURNED, _RAISED = range(3)
_AHEAD_BYTES = 8 * 2**20


class ChildDied(RuntimeError):
    """The process ended before it replied."""


class Child:
    """A process that runs one importable function at a time, and ends the moment that its parent does.

    A function's SchedlogError is raised here as it is, and any other error as a RuntimeError.
    """

    def __init__(
        self, process: Process, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, tmpdir: str
    ) -> None:
        self._process, self._reader, self._writer, self._tmpdir = process, reader, writer, tmpdir
        self._arrived = bytearray()

    @classmethod
    async def start(cls, stdin: IO[bytes] | int = DEVNULL, own_tmpdir: bool = False) -> Self:
        """With `own_tmpdir`, its temporary files go with it, whichever of the two processes is killed."""
        tmpdir = tempfile.mkdtemp(prefix="schedlog-worker-") if own_tmpdir else ""
        env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | ({"TMPDIR": tmpdir} if tmpdir else {})
        ours, theirs = socket.socketpair()
        with ours, theirs:
            theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**20)
            try:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", __name__, tmpdir),
                    stdin=stdin,
                    stdout=theirs.fileno(),
                    env=env,
                    start_new_session=True,  # Ctrl-C is for the parent.
                )
                reader, writer = await asyncio.open_connection(sock=ours.dup(), limit=_AHEAD_BYTES)
            except BaseException:
                _remove(tmpdir)
                raise
        writer.transport.set_write_buffer_limits(0)
        return cls(process, reader, writer, tmpdir)

    @property
    def alive(self) -> bool:
        return self._process.returncode is None and not self._writer.is_closing()

    async def call(self, function: Callable[..., object], *args: object) -> Any:
        await self.submit(function, *args)
        return await self.result()

    async def stream(
        self, generator: Callable[..., Iterator[T]], *args: object
    ) -> AsyncGenerator[list[T], None]:
        """Batches of whatever the generator has yielded. Its error comes after the items ahead of it."""
        await self.submit(generator, *args)
        while await self._next_kind() == _YIELDED:
            batch = []
            while self._whole_kind() == _YIELDED:
                batch.append(await self.result())
            yield batch
        await self.result()

    async def submit(self, function: Callable[..., object], *args: object) -> None:
        """Sends the whole call, so that the child can work while the caller holds the event loop."""
        self._writer.write(_framed(pickle.dumps((function, args))))
        with suppress(ConnectionError):  # `result` tells of it.
            await self._writer.drain()

    async def result(self) -> Any:
        kind, end = await self._next_kind(), self._frame_end()
        value = pickle.loads(self._arrived[9:end])
        del self._arrived[:end]
        if kind != _RAISED:
            return value
        error_type, message, attributes = value
        error = error_type.__new__(error_type, message)  # Not every error's constructor takes its message.
        vars(error).update(attributes)
        raise error

    async def aclose(self) -> None:
        self._writer.transport.abort()
        with suppress(ProcessLookupError):
            self._process.kill()
        try:
            await self._process.wait()
        finally:
            _remove(self._tmpdir)

    def _frame_end(self) -> int:
        return 8 + int.from_bytes(self._arrived[:8])

    def _whole_kind(self) -> int | None:
        return self._arrived[8] if len(self._arrived) >= self._frame_end() else None

    async def _next_kind(self) -> int:
        while (kind := self._whole_kind()) is None:
            chunk = b""
            with suppress(ConnectionError):
                chunk = await self._reader.read(_AHEAD_BYTES)
            if not chunk:
                raise ChildDied(f"it ended with status {await self._process.wait()}")
            self._arrived += chunk
        return kind


def _remove(tmpdir: str) -> None:
    if tmpdir:
        shutil.rmtree(tmpdir, ignore_errors=True)


def _framed(data: bytes) -> bytes:
    return len(data).to_bytes(8) + data


async def _serve(parent: socket.socket, tmpdir: str) -> None:
    loop = asyncio.get_running_loop()
    calls: asyncio.Queue[bytes] = asyncio.Queue()

    def listen() -> None:
        """Runs in a thread, so that the parent's death is noticed in the middle of a call too."""
        try:
            with parent.makefile("rb") as frames:
                while size := int.from_bytes(frames.read(8)):
                    loop.call_soon_threadsafe(calls.put_nowait, frames.read(size))
        finally:
            _remove(tmpdir)
            os._exit(0)

    def reply(kind: int, value: object) -> None:
        with suppress(ConnectionError):  # `listen` is about to end the process.
            parent.sendall(_framed(bytes([kind]) + pickle.dumps(value)))

    async def answer(call: bytes) -> None:
        try:
            function, args = pickle.loads(call)
            result = function(*args)
            if inspect.isgenerator(result):
                for item in result:
                    reply(_YIELDED, item)
                result = None
            reply(_RETURNED, await result if inspect.isawaitable(result) else result)
        except SchedlogError as error:
            reply(_RAISED, (type(error), str(error), vars(error)))
        except Exception as error:
            reply(_RAISED, (RuntimeError, f"{type(error).__name__}: {error}", {}))

    threading.Thread(target=listen, daemon=True).start()
    while True:
        await answer(await calls.get())


if __name__ == "__main__":
    collect_seldom()
    defer_aiohttp()
    with socket.socket(fileno=os.dup(1)) as connection:
        os.dup2(2, 1)  # A user's projection may print.
        asyncio.run(_serve(connection, sys.argv[1]))
