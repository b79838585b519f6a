"""The HTTP server, in the test's own process."""

import asyncio
import logging
from contextlib import asynccontextmanager

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from schedlog.engine.http.server import serve
from schedlog.engine.runtime.tasks import stop

from .logs import eventually


@asynccontextmanager
async def started(caplog, target, token=None, **options):
    caplog.set_level(logging.INFO, "schedlog")
    caplog.clear()
    task = asyncio.create_task(serve(target, "127.0.0.1:0", token, **options))
    try:
        [url] = await eventually(
            lambda: task.result() if task.done() else [r.url for r in caplog.records if hasattr(r, "url")]
        )
        async with aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0)) as http:
            yield Api(http, url, task)
    finally:
        await stop(task)
    assert [r.getMessage() for r in caplog.records if r.levelno >= logging.ERROR] == []


class Api:
    def __init__(self, http, url, task):
        self.http, self.url, self.task = http, url, task

    async def get(self, path, status=200, headers=None, **params):
        async with self.http.get(path, params=params, headers=headers) as response:
            assert response.status == status, await response.text()
            return await (response.json() if "json" in response.content_type else response.text())

    async def metrics(self, **labels):
        return {
            (
                sample.name,
                *(value for name, value in sorted(sample.labels.items()) if name not in labels),
            ): sample.value
            for family in text_string_to_metric_families(await self.get("/metrics"))
            for sample in family.samples
            if all(sample.labels.get(name, value) == value for name, value in labels.items())
        }
