"""A cluster's bucket in JetStream's object store."""

from base64 import urlsafe_b64encode
from collections.abc import Callable
from contextlib import aclosing, suppress
from hashlib import sha256
from uuid import uuid4

import msgspec
from nats.aio.client import Client
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from ..connection import AWAY
from ..log.guard import STORAGE_ERRORS, Conflict, LogFull
from ..log.pull import pull

_CHUNK_BYTES = 128 * 2**10
_STALE_GUARD = (10071, 10164)


def _digest(data: bytes) -> str:
    return "SHA-256=" + urlsafe_b64encode(sha256(data).digest()).decode()


class Objects:
    """The store's standard layout, without nats-py's reader and writer.

    Its reader relies on an ordered consumer. Its writer has no guard, and when the last step goes unanswered it
    purges the new chunks, though that step may have replaced the old object.
    """

    def __init__(self, client: Client, cluster: str) -> None:
        self._client, self._js = client, client.jetstream()
        self._bucket = f"schedlog_archive_{cluster}"
        self._stream = f"OBJ_{self._bucket}"

    async def create(self, replicas: int) -> None:
        try:
            await self._js.stream_info(self._stream)
        except NotFoundError:
            await self._js.create_object_store(self._bucket, replicas=replicas)

    async def size(self) -> int:
        try:
            return (await self._js.stream_info(self._stream)).state.bytes
        except NotFoundError:
            return 0

    async def info(self, name: str) -> api.ObjectInfo | None:
        return (await self._entry(name))[0]

    async def _entry(self, name: str) -> tuple[api.ObjectInfo | None, int]:
        """With the sequence of its description, or 0."""
        try:
            message = await self._js.get_last_msg(self._stream, self._meta_subject(name))
        except NotFoundError:
            return None, 0
        info = api.ObjectInfo.from_response(msgspec.json.decode(message.data or b"{}"))
        return None if info.deleted else info, message.seq or 0

    async def get(self, name: str) -> bytes | None:
        """None when it is absent or damaged."""
        info = await self.info(name)
        while info:
            if (data := await self._chunks(info)) is not None:
                return data
            # It may have been replaced while it was read.
            tried, info = info.nuid, await self.info(name)
            if info and info.nuid == tried:
                break
        return None

    async def _chunks(self, info: api.ObjectInfo) -> bytes | None:
        chunks: list[bytes] = []
        if info.chunks:
            async with aclosing(pull(self._client, self._stream, 1, self._chunk_subject(info))) as batches:
                async for batch in batches:
                    chunks += [message.data for _, message in batch]
                    if not batch or len(chunks) >= info.chunks:
                        break
        data = b"".join(chunks)
        return data if info.digest == _digest(data) else None

    async def put(
        self,
        name: str,
        data: bytes,
        description: str | None = None,
        unless: Callable[[api.ObjectInfo], bool] = lambda present: False,
    ) -> None:
        """Replaces the object in one step, `unless` the present one is to stay. Raises Conflict if it changes."""
        present, revision = await self._entry(name)
        if present and unless(present):
            return
        offsets = range(0, len(data), _CHUNK_BYTES)
        info = api.ObjectInfo(
            name=name,
            description=description,
            bucket=self._bucket,
            nuid=uuid4().hex,
            size=len(data),
            chunks=len(offsets),
            digest=_digest(data),
            options=api.ObjectMetaOptions(max_chunk_size=_CHUNK_BYTES),
        )
        guard = {"Nats-Rollup": "sub", "Nats-Expected-Last-Subject-Sequence": str(revision)}
        try:
            for offset in offsets:
                await self._js.publish(self._chunk_subject(info), data[offset : offset + _CHUNK_BYTES])
            await self._js.publish(
                self._meta_subject(name), msgspec.json.encode(info.as_dict()), headers=guard
            )
        except APIError as error:
            if error.err_code not in (*STORAGE_ERRORS, *_STALE_GUARD):
                raise  # It may be stored all the same, so its chunks stay.
            with suppress(*AWAY):
                await self._js.purge_stream(self._stream, subject=self._chunk_subject(info))
            if error.err_code in _STALE_GUARD:
                raise Conflict("another process is archiving this log") from error
            raise LogFull(
                f"NATS cannot store {name}: {error.description}. Nothing is lost; free disk space."
            ) from error
        if present:
            await self._js.purge_stream(self._stream, subject=self._chunk_subject(present))

    async def delete(self, name: str) -> None:
        """Leaves no marker behind, so that subjects stay bounded."""
        if info := await self.info(name):
            with suppress(NotFoundError):
                await self._js.purge_stream(self._stream, subject=self._chunk_subject(info))
                await self._js.purge_stream(self._stream, subject=self._meta_subject(name))

    def _meta_subject(self, name: str) -> str:
        return f"$O.{self._bucket}.M.{urlsafe_b64encode(name.encode()).decode()}"

    def _chunk_subject(self, info: api.ObjectInfo) -> str:
        return f"$O.{self._bucket}.C.{info.nuid}"
