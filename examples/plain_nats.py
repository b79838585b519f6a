"""Prints each step of each Volcano job, with nats-py alone. Started again, it goes on where it was.

python plain_nats.py NATS_URL CLUSTER
"""

import asyncio
import json
import sys

import nats


async def main(url: str, cluster: str) -> None:
    jetstream = (await nats.connect(url)).jetstream()
    changes = await jetstream.pull_subscribe(
        f"schedlog.{cluster}.feed.builtin.jobs",
        durable="job-steps",
        stream=f"SCHEDLOG_FEED_builtin_{cluster}",
    )
    while True:
        try:
            messages = await changes.fetch(100)
        except TimeoutError:
            continue
        for message in messages:
            change = json.loads(message.data)
            if change["op"] == "transition":
                print(change["time"], change["key"], change["from"], "->", change["to"], flush=True)
            await message.ack()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
