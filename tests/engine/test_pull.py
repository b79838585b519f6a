import asyncio
from contextlib import aclosing

import pytest

from schedlog.engine.log.pull import BATCH, pull
from support.logs import stream_log

COUNT = BATCH + 200


async def pulled(log, start, subject, headers):
    found = []
    async with aclosing(pull(log.client, log.stream, start, subject, headers=headers)) as batches:
        async for batch in batches:
            found += [(seq, int(message.data), message.headers) for seq, message in batch]
            if found and found[-1][0] == COUNT:
                break
    return found


@pytest.mark.parametrize("filtered", [False, True])
async def test_readers_with_and_without_headers_share_a_connection(any_nats_url, cluster, filtered):
    async with stream_log(any_nats_url, cluster) as log:
        for seq in range(1, COUNT + 1):
            subject = log.event_subject if seq % 3 == 0 else log.coverage_subject
            await log.js.publish(subject, b"%d" % seq, headers={"Note": "kept"})
        subject, step = (log.event_subject, 3) if filtered else (None, 1)
        whole, bare, late = await asyncio.gather(
            pulled(log, 3, subject, True), pulled(log, 3, subject, False), pulled(log, 900, subject, False)
        )
    assert whole == [(seq, seq, {"Note": "kept"}) for seq in range(3, COUNT + 1, step)]
    assert bare == [(seq, seq, None) for seq in range(3, COUNT + 1, step)]
    assert late == [(seq, seq, None) for seq in range(900, COUNT + 1, step)]
