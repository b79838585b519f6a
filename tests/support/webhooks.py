"""A mock of a webhook, on loopback."""

import asyncio
from contextlib import asynccontextmanager

from aiohttp import web

from .logs import eventually

SECRET = "s3cr3t-T0KEN"


class Hook:
    """`answers` are given first, each a status, a status with headers, or None for silence. Then comes `status`."""

    def __init__(self):
        self.answers, self.status = [], 200
        self.tries, self.taken = [], []

    async def answer(self, request):
        body = await request.json()
        self.tries.append((request.path, request.headers["Idempotency-Key"], body))
        answer = self.answers.pop(0) if self.answers else self.status
        if answer is None:
            await asyncio.Event().wait()
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        self.taken += [body] * (status == 200)
        return web.Response(status=status, headers=headers, text=str(request.url))

    async def has(self, count):
        await eventually(lambda: self.taken, lambda taken: len(taken) >= count)
        return self.taken

    @property
    def titles(self):
        return [body["title"] for body in self.taken]


@asynccontextmanager
async def webhook():
    hook, app = Hook(), web.Application()
    app.router.add_route("*", "/{path:.*}", hook.answer)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        hook.url = f"http://127.0.0.1:{runner.addresses[0][1]}/{SECRET}"
        yield hook
    finally:
        await runner.cleanup()
