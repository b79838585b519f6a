"""Says once of each Volcano job that it has waited too long, and why.

python long_waits.py NATS_URL CLUSTER SECONDS
"""

import asyncio
import sys
from datetime import UTC, datetime

from schedlog.engine import Client, ListAgain, NotFound, connect

WAITING = (None, "Pending", "Restarting")


async def notify(client: Client, key: str, limit: float) -> None:
    """Is cancelled when the job stops waiting."""
    try:
        for wait in (await client.why("jobs", key)).waits:
            if wait.to is None:
                waited = datetime.now(UTC) - datetime.fromisoformat(wait.from_)
                await asyncio.sleep(limit - waited.total_seconds())
                print((await client.why("jobs", key)).summary, flush=True)
    except NotFound:
        pass


async def main(url: str, cluster: str, limit: float) -> None:
    timers: dict[str, asyncio.Task[None]] = {}

    def update(key: str, waiting: bool) -> None:
        if waiting and key not in timers:
            timers[key] = asyncio.create_task(notify(client, key, limit))
        elif not waiting and key in timers:
            timers.pop(key).cancel()

    async with connect(url, cluster=cluster) as client:
        while True:
            listing, changes = await client.list_and_follow("jobs")
            waiting = {job["key"] for job in listing.items if job["phase"] in WAITING}
            for key in waiting | set(timers):
                update(key, key in waiting)
            try:
                async for change in changes:
                    if change.op in ("transition", "delete"):
                        update(change.key, change.op == "transition" and change.to in WAITING)
            except ListAgain:
                continue


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], float(sys.argv[3])))
