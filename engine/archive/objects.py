"""A cluster's bucket in JetStream's object store."""

from base64 import urlsafe_b64encode
from contextlib import aclosing, suppress
from hashlib import sha256

import msgspec
from nats.aio.client import Client
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from ..log.guard import STORAGE_ERRORS, LogFull
from ..log.pull import pull


class Objects:
    """Written with nats-py, and read by our own pulls, since its reader relies on an ordered consumer."""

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
        try:
            message = await self._js.get_last_msg(self._stream, self._meta_subject(name))
        except NotFoundError:
            return None
        info = api.ObjectInfo.from_response(msgspec.json.decode(message.data or b"{}"))
        return None if info.deleted else info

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
        return data if info.digest == "SHA-256=" + urlsafe_b64encode(sha256(data).digest()).decode() else None

    async def put(self, name: str, data: bytes, description: str | None = None) -> None:
        try:
            store = await self._js.object_store(self._bucket)
            await store.put(name, data, api.ObjectMeta(name=name, description=description))
        except APIError as error:
            if error.err_code not in STORAGE_ERRORS:
                raise
            raise LogFull(
                f"NATS cannot store {name}: {error.description}. Nothing is lost; free disk space."
            ) from error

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
