"""Making streams, within what the account and the server allow."""

import asyncio
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from nats.js import JetStreamContext, api
from nats.js.errors import APIError, BucketNotFoundError
from nats.js.kv import KeyValue

from ..runtime.storage import LogFull

_EXISTS = 10058
_NEEDS_MAX_BYTES = 10113
_NO_ROOM = (10002, 10023, 10047)
_FEWEST_BYTES = 16 * 2**10


class _Allowance(NamedTuple):
    share: float  # Of the account's storage.
    most: int


# NATS reserves each stream's max_bytes. The shares add up to under a half, which leaves room for more clusters.
_ALLOWANCES = {
    "SCHEDLOG_LOG_": _Allowance(0.15, 4 * 2**30),
    "OBJ_schedlog_archive_": _Allowance(0.25, 16 * 2**30),
    "SCHEDLOG_SEGMENTS_": _Allowance(0.01, 256 * 2**20),
    "KV_schedlog_notify_": _Allowance(0.01, 64 * 2**20),
    "KV_schedlog_leases_": _Allowance(0.005, 2**20),
}
_OTHERS = _Allowance(0.04, 2**30)
# NATS grants the same room to streams that are asked for at once, and then refuses every other.
_turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


async def create_stream(js: JetStreamContext, config: api.StreamConfig, at_most: int | None = None) -> None:
    """Makes the stream, unless another process has just done so. Raises LogFull if there is no room for it.

    Its `max_bytes` is chosen here if the account demands one, or if `at_most` asks for one.
    """
    try:
        if at_most or not await _add_as_given(js, config):
            async with _turns.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
                await _add_bounded(js, config, await _size(js, config, at_most))
    except APIError as error:
        if error.err_code in _NO_ROOM:
            raise LogFull(
                f"the store of NATS is too full for the stream {config.name} ({error.description}). "
                "Raise the limit in NATS, or lower the max_bytes of other streams."
            ) from error
        if error.err_code != _EXISTS:
            raise


async def open_key_value(js: JetStreamContext, bucket: str, replicas_of: str) -> KeyValue:
    """A KV bucket without history. If need be it is made, with as many replicas as the named stream."""
    try:
        return await js.key_value(bucket)
    except BucketNotFoundError:
        config = api.StreamConfig(
            name=f"KV_{bucket}",
            subjects=[f"$KV.{bucket}.>"],
            max_msgs_per_subject=1,
            discard=api.DiscardPolicy.NEW,
            allow_rollup_hdrs=True,
            deny_delete=True,
            num_replicas=(await js.stream_info(replicas_of)).config.num_replicas,
        )
        await create_stream(js, config)
        return await js.key_value(bucket)


async def account_limits(js: JetStreamContext, replicas: int) -> tuple[api.AccountLimits, int]:
    """The limits on streams with that many replicas, and the bytes that count against them."""
    account = await js.account_info()
    tier = (account.tiers or {}).get(f"R{replicas}", account)
    return tier.limits, tier.storage


async def _add_as_given(js: JetStreamContext, config: api.StreamConfig) -> bool:
    try:
        await js.add_stream(config)
    except APIError as error:
        if error.err_code != _NEEDS_MAX_BYTES:
            raise
        return False
    return True


async def _size(js: JetStreamContext, config: api.StreamConfig, at_most: int | None) -> int:
    name, replicas = config.name or "", config.num_replicas or 1
    share, most = next((found for start, found in _ALLOWANCES.items() if name.startswith(start)), _OTHERS)
    limits, _ = await account_limits(js, replicas)
    bounds = (at_most or most, int(limits.max_storage * share / replicas), limits.storage_max_stream_bytes)
    return min(bound for bound in bounds if bound > 0)


async def _add_bounded(js: JetStreamContext, config: api.StreamConfig, wanted: int) -> None:
    """NATS tells a client neither the server's limit nor what is left of it, so that is found by trying."""
    size = wanted
    while True:
        made = None
        try:
            made = await js.add_stream(replace(config, max_bytes=size))
            if size < wanted:  # It took most of what was left, and other streams are yet to come.
                await js.update_stream(made.config, max_bytes=max(size // 4, min(size, _FEWEST_BYTES)))
            return
        except APIError as error:
            if error.err_code not in _NO_ROOM or size <= _FEWEST_BYTES:
                raise
        # Another process was granted the same room, and while both have it, neither stream can shrink.
        if made and not (await js.stream_info(config.name or "")).state.last_seq:
            await js.delete_stream(config.name or "")
        size //= 2
