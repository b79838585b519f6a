"""A few processes for whatever replays, so that a long query stalls nothing else."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache, partial
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from ...events.errors import SchedlogError
from ..errors import Unreachable
from ..jetstream.target import Target
from ..log.base import Log
from ..runtime.logging import configure_logging
from ..runtime.processes import Child, ChildDied
from ..runtime.tasks import stop
from .checkpoints import stay_warm
from .logs import open_logs
from .turns import QUICK_SECONDS, Turn, Turns

WORKERS = min(max(os.cpu_count() or 3, 3), 4)
# A dragged cursor abandons most of its requests, and ending their workers would lose what those keep warm.
_LINGER_SECONDS = 2


class WorkerPool:
    """Workers start on demand, and each keeps the served connection or file open."""

    def __init__(self, served: Target) -> None:
        self._files = served.files
        self._stamp = self._file_stamp()
        self._turns = Turns(WORKERS)
        self._idle: list[Child] = []
        # What each was asked, and when that was last: a cluster, and a question about it.
        self._asked = WeakKeyDictionary[Child, dict[object, float]]()
        self._cold_seconds: dict[object, float] = {}
        self._freed = asyncio.Event()

    async def run(self, function: Callable[..., Awaitable[object]], target: Target, *args: Any) -> bytes:
        """The JSON of `await function(log, *args)`; a function may also return the bytes themselves.

        `function` must be importable. A slow call may be stopped to let another try, and is then made anew.
        Cancelling a call ends its worker, unless it finishes within a moment.
        """
        slow = False
        while True:
            async with self._turns.take(slow) as turn:
                call = asyncio.create_task(self._call(turn, function, target, *args))
                ousted = asyncio.create_task(turn.ousted.wait())
                try:
                    await asyncio.wait([call, ousted], return_when=asyncio.FIRST_COMPLETED)
                    if call.done():
                        return call.result()
                except asyncio.CancelledError:
                    if not turn.slow:
                        await asyncio.wait([call], timeout=_LINGER_SECONDS)
                    raise
                finally:
                    await stop(call, ousted)
            slow = True

    async def _call(self, turn: Turn, function: object, target: Target, *args: object) -> bytes:
        topics = (target.cluster, *_question(function, *args)), target.cluster
        await self._await_warm(topics[0])
        self._idle.sort(key=lambda each: [self._asked[each].get(topic, 0) for topic in topics])
        while self._idle and not self._idle[-1].alive:
            await self._idle.pop().aclose()
        is_new = not self._idle
        if is_new and self._file_stamp() != self._stamp:
            raise Unreachable("the file has changed since the server read it: restart the server")
        worker = await Child.start(own_tmpdir=True) if is_new else self._idle.pop()
        asked, began = self._asked.setdefault(worker, {}), monotonic()
        is_cold = topics[0] not in asked
        asked.update(dict.fromkeys(topics, began))
        usable = True
        try:
            if is_new:
                await worker.call(_answer, _warm_up, target, function)
            self._turns.start_clock(turn)
            reply: bytes = await worker.call(_answer, function, target, *args)
            if is_cold:
                self._cold_seconds[topics[0]] = monotonic() - began
            return reply
        except asyncio.CancelledError:
            usable = False
            raise
        except ChildDied:
            usable = False
            raise Unreachable("the process that worked on this query died: try again") from None
        finally:
            if usable:
                self._idle.append(worker)
                self._freed.set()
            else:
                del self._asked[worker]
                await worker.aclose()

    async def _await_warm(self, topic: object) -> None:
        """Waits for a busy worker that has had the question, for at most half of what it cost a cold one."""

        def is_worth_waiting() -> bool:
            warm = [worker for worker, asked in self._asked.items() if topic in asked]
            return bool(warm) and not any(worker in self._idle for worker in warm)

        with suppress(TimeoutError):
            async with asyncio.timeout(min(self._cold_seconds.get(topic, 0) / 2, QUICK_SECONDS)):
                while is_worth_waiting():
                    self._freed.clear()
                    await self._freed.wait()

    def _file_stamp(self) -> list[tuple[int, int]] | None:
        with suppress(OSError):
            return [(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, self._files)]
        return None

    async def aclose(self) -> None:
        await asyncio.gather(*(worker.aclose() for worker in self._idle))


def _question(*call: object) -> list[object]:
    """The functions in a call, as the first may only wrap the one that asks."""
    functions = (each.func if isinstance(each, partial) else each for each in call if callable(each))
    return [getattr(each, "__qualname__", None) for each in functions]


# The rest runs in a worker. One task answers every call, since a connection belongs to the task that opened it.
_Call = tuple[asyncio.Future[object], Callable[..., Awaitable[object]], Target, tuple[object, ...]]
_calls: asyncio.Queue[_Call] = asyncio.Queue()


@cache
def _answering() -> asyncio.Task[None]:
    os.nice(5)
    stay_warm()
    configure_logging()
    return asyncio.create_task(_answer_all())


async def _warm_up(log: Log, function: object) -> None:
    """Receiving the function imports it, and a file is read here: neither makes a question a slow one."""
    await log.last_seq()


async def _answer(function: Callable[..., Awaitable[object]], target: Target, *args: object) -> bytes:
    reply = _answering().get_loop().create_future()
    _calls.put_nowait((reply, function, target, args))
    result = await reply
    return result if isinstance(result, bytes) else msgspec.json.encode(result)


async def _answer_all() -> None:
    while True:
        call: _Call | None = await _calls.get()
        assert call
        try:
            async with open_logs(call[2]) as logs:
                while call := call or await _calls.get():
                    reply, function, target, args = call
                    try:
                        reply.set_result(await function(await logs.open(target.cluster), *args))
                    except SchedlogError as error:
                        reply.set_exception(error)
                    call = None
                    del reply  # It holds the answer, which can be large.
        except Exception as error:  # The next call starts with a new connection.
            if call:
                call[0].set_exception(error)
