"""A response on its way to someone whose token is the cluster's."""

import asyncio
import csv
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import msgspec
from litestar.types import Send

from ..errors import Forbidden, ListAgain
from ..queries.record_diff import changes_between
from ..queries.spreadsheet import to_csv
from ..tenancy.censor import Censor
from ..tenancy.tenant import Tenant
from .errors import explain, problem
from .viewers import Viewer

_JSON, _CSV, _EVENTS = b"application/json", b"text/csv", b"text/event-stream"
_WARNING, _ID, _DATA = b"299 - ", b"id: ", b"data: "
# A longer answer is worked on in a thread, so that other requests go on meanwhile.
_QUICK_BYTES = 100_000
_RECHECK_SECONDS = 2.0


class CensoredResponse:
    """Where the viewer is a tenant, what cannot be read here is not sent. `judge` gives the viewer anew."""

    def __init__(
        self,
        send: Send,
        tenants: Mapping[str, Tenant | None],
        view: str,
        fields: tuple[str, ...],
        is_of_a_record: bool,
        judge: Callable[[], Awaitable[Viewer]],
    ) -> None:
        self._send, self._view, self._fields, self._judge = send, view, fields, judge
        self._is_of_a_record = is_of_a_record
        self._take(tenants)
        self._start: Any = None
        self._body = b""

    def _take(self, tenants: Mapping[str, Tenant | None]) -> None:
        self._tenants, self._censor = tenants, Censor(tenants)
        self._limited = [tenant for tenant in tenants.values() if tenant]
        self._judged = {name: set(each.directory.namespaces) for name, each in tenants.items() if each}
        self._judged_at = asyncio.get_running_loop().time()

    async def send(self, message: Any) -> None:
        if message["type"] == "http.response.start":
            self._start, self._media = message, dict(message["headers"]).get(b"content-type", b"")
            if self._media.startswith(_EVENTS) or not self._limited:
                await self._send(message | {"headers": self._headers()})
        elif self._media.startswith(_EVENTS):
            await self._send(
                message | {"body": await self._events(message["body"], message.get("more_body"))}
            )
        elif not self._limited:
            await self._send(message)
        else:
            self._body += message["body"]
            if not message.get("more_body"):
                await self._finish()

    def _headers(self) -> list[tuple[bytes, bytes]]:
        return [
            (name, _WARNING + self._quoted(value.removeprefix(_WARNING)) if name == b"warning" else value)
            for name, value in self._start["headers"]
        ]

    def _quoted(self, text: bytes) -> bytes:
        return json.dumps(self._censor.text(json.loads(text))).encode()

    async def _finish(self) -> None:
        status, media = self._start["status"], self._media
        try:
            for tenant in self._limited:
                await tenant.directory.catch_up()
            body = await asyncio.to_thread(self._whole) if len(self._body) > _QUICK_BYTES else self._whole()
        except Exception as error:
            status, cause = explain(error)
            media, body = _JSON, problem(self._censor.error(cause))
        headers = [pair for pair in self._headers() if pair[0] not in (b"content-length", b"content-type")]
        headers += [(b"content-type", media), (b"content-length", b"%d" % len(body))]
        start: Any = self._start | {"status": status, "headers": headers}
        await self._send(start)
        await self._send({"type": "http.response.body", "body": body, "more_body": False})

    def _whole(self) -> bytes:
        censor = self._censor
        if self._media.startswith(_CSV):
            return self._sheet()
        if not self._media.startswith(_JSON):
            raise Forbidden("an answer of this form cannot be shown to a tenant")
        answer = msgspec.json.decode(self._body)
        if self._start["status"] >= 400:
            return msgspec.json.encode(censor.value(answer | {"error": censor.error(answer["error"])}))
        if isinstance(answer, dict) and not censor.shows(answer, self._view):
            raise Forbidden("that name is part of a job of a namespace in which you may not list pods")
        for name in self._fields:
            is_list = isinstance(answer[name], list)
            items = answer[name] if is_list else [answer[name]]
            shown = [item for item in items if censor.shows(item, self._view)]
            if shown != items and (self._is_of_a_record or not is_list):
                raise Forbidden("that record is about a namespace in which you may not list pods")
            answer[name] = shown if is_list else shown[0]
        answer = censor.value(answer, self._view)
        if "previous" in answer:  # A value that is cut out of its object no longer shows whose it is.
            answer["changes"] = changes_between(answer["previous"] or answer["record"], answer["record"])
        return msgspec.json.encode(answer)

    def _sheet(self) -> bytes:
        """Cells are replaced in place, since reading them loses the difference between a text and a number."""
        lines = self._body.decode().splitlines(keepends=True)
        for index, row in enumerate(csv.DictReader(list(lines)), 1):
            for old, new in zip(row.values(), self._censor.value(row, self._view).values(), strict=True):
                if old != new:
                    lines[index] = lines[index].replace(to_csv([[old]]).strip(), to_csv([[new]]).strip())
        return "".join(lines).encode()

    async def _events(self, body: bytes, goes_on: bool) -> bytes:
        """A change that is left out still moves the subscriber's cursor, by an id without data."""
        events = [event.split(b"\n") for event in body.split(b"\n\n") if event]
        changes = {
            index: msgspec.json.decode(lines[-1].removeprefix(_DATA))
            for index, lines in enumerate(events)
            if self._limited and lines[-1].startswith(_DATA)
        }
        for tenant in self._limited:
            await tenant.directory.catch_up(max((each.get("seq", 0) for each in changes.values()), default=0))
        if goes_on:
            await self._judge_again()
        if not self._limited:
            return body
        sent = []
        for index, lines in enumerate(events):
            change = changes.get(index)
            if change is None:
                sent.append([self._censor.text(line.decode()).encode() for line in lines])
            elif "error" in change or self._censor.shows(change, self._view):
                sent.append([*lines[:-1], _DATA + msgspec.json.encode(self._censor.value(change))])
            elif index + 1 not in changes:
                sent.append([line for line in lines if line.startswith(_ID)])
        return b"".join(b"\n".join(lines) + b"\n\n" for lines in sent)

    async def _judge_again(self) -> None:
        """A stream outlasts the verdicts that let it begin. A namespace that is new to the log just joins it."""
        is_new = any(
            len(t.directory.namespaces) > len(self._judged[n]) for n, t in self._tenants.items() if t
        )
        if not is_new and asyncio.get_running_loop().time() < self._judged_at + _RECHECK_SECONDS:
            return
        now = (await self._judge()).tenants or {}
        for name, before in self._tenants.items():
            after = now[name]
            if (before is None) != (after is None) or (
                before and after and (before.namespaces ^ after.namespaces) & self._judged[name]
            ):
                raise ListAgain("the namespaces that you may see have changed: list again")
        self._take(now)
