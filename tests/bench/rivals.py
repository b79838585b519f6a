"""What replay is measured against."""

import asyncio
import json
from itertools import islice
from uuid import UUID

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event
from nats.js import api

from .measuring import seconds

_BATCH = 1000


def loads_seconds(lines):
    """The time of a bare `json.loads` loop, without that of making the lines."""

    def loop(batch):
        for line in batch:
            json.loads(line)

    return sum(seconds(loop, batch) for batch in iter(lambda: list(islice(lines, _BATCH)), []))


async def raw_pulls(log):
    """Pulls the whole stream through nats-py, a request ahead, and only counts the messages."""
    last, received, done = await log.last_seq(), 0, asyncio.Event()
    config = api.ConsumerConfig(ack_policy=api.AckPolicy.NONE, mem_storage=True, inactive_threshold=30)
    consumer = await log.js.add_consumer(log.stream, config)
    subject, inbox = f"$JS.API.CONSUMER.MSG.NEXT.{log.stream}.{consumer.name}", log.client.new_inbox()

    async def request():
        await log.client.publish(subject, b"%d" % _BATCH, reply=inbox)

    async def discard(_):
        nonlocal received
        received += 1
        if received == last:
            done.set()
        elif received % _BATCH == 0:
            await request()

    await log.client.subscribe(inbox, cb=discard)
    await request()
    await request()
    await asyncio.wait_for(done.wait(), 600)
    await log.js.delete_consumer(log.stream, consumer.name)


class Resource(Aggregate):
    """One Kubernetes object."""

    @event("Added")
    def __init__(self, state):
        self.state = state

    @staticmethod
    def create_id(state):
        return UUID(state["metadata"]["uid"])

    @event("Modified")
    def modify(self, state):
        self.state = state

    @event("Deleted")
    def delete(self, state):
        self.state = state


class Cluster(Application):
    """The `eventsourcing` library with its defaults, on an SQLite file."""

    def __init__(self, path):
        super().__init__({"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(path)})

    async def copy(self, log):
        """Stores the log's events, redacted as they are there. Returns how many objects are alive."""
        alive = {}
        async for batch in log.read(1, await log.last_seq()):
            events = []
            for record in map(json.loads, batch):
                state = record["object"]
                uid = state["metadata"]["uid"]
                if record["type"] == "ADDED":
                    resource = alive[uid] = Resource(state)
                elif record["type"] == "MODIFIED":
                    (resource := alive[uid]).modify(state)
                else:
                    (resource := alive.pop(uid)).delete(state)
                events += resource.collect_events()
            self.save(*events)
        return len(alive)

    def replay(self):
        """Every live aggregate, from one pass over the events in their order."""
        alive, start = {}, 1
        while notifications := self.recorder.select_notifications(start, _BATCH):
            for happened in map(self.mapper.to_domain_event, notifications):
                resource = happened.mutate(alive.pop(happened.originator_id, None))
                if not isinstance(happened, Resource.Deleted):
                    alive[resource.id] = resource
            start = notifications[-1].id + 1
        return alive
