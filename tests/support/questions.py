"""Asks a log every question, in every way. The lists of ways come from the program, so none can be left out.

Run as a module with NATS_URL CLUSTER SERVER_URL, it prints how many answers it got. A projector must be running.
"""

import asyncio
import json
import sys
from contextlib import aclosing
from tempfile import TemporaryDirectory
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

import pytest
import typer
from litestar import Litestar
from typer.testing import CliRunner

from schedlog.engine import Client, connect
from schedlog.engine.cli import app
from schedlog.engine.http.routes import ROUTES
from schedlog.engine.runtime.collector import collect_seldom
from schedlog.events.builders import WorkloadBuilder
from schedlog.projections.builtin import BUILTIN, WAITING_VIEWS

from .sampling import THOROUGH, either
from .sharing import share_parser

# These write or stay, so a test of its own gives each a bridge's log.
NO_QUESTIONS = {"archive", "bridge", "demo", "import", "notify", "project", "run", "serve", "producer"}
_NO_LOG = {"set-server"}
_VIEWS = either(("jobs", "workloads"), tuple(BUILTIN))
QUERY = "SELECT * FROM jobs JOIN allocations ON uid = job_uid ORDER BY pod, began LIMIT 3"
JOB = '{"name": "new", "queue": "gpu", "pod_sets": [{"requests": {"cpu": 1}}]}'
WORKLOAD = WorkloadBuilder("new").queue("gpu").pod_set(requests={"cpu": 1}).obj()
_open = build_opener(ProxyHandler({})).open


def command(name, *arguments):
    """What a command prints. It runs in this process, which saves a second of imports."""
    done = CliRunner().invoke(app, [name, *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code in ((0, 1) if name == "check" else (0,)), (name, arguments, done.output)
    assert done.stdout, (name, arguments)
    return done.stdout


class Asker:
    """`answers` has each JSON answer by (way, question, arguments).

    A `thorough` one asks for tables too. Only in a THOROUGH run does it ask about a name of every view.
    """

    def __init__(self, nats, cluster, server, thorough=False):
        self.where = ["--nats", nats, "--cluster", cluster]
        self.nats, self.cluster, self.server, self.thorough = nats, cluster, server, thorough
        self.answers, self._folder = {}, TemporaryDirectory()

    def ask_everything(self):
        asyncio.run(self._find_subjects())
        for name in sorted(typer.main.get_command(app).commands.keys() - NO_QUESTIONS - _NO_LOG):
            for arguments in (asked := self._commands()[name]):
                as_table = (self.thorough or THOROUGH) and (name == "get" or arguments == asked[-1])
                self._command(name, arguments, as_table)
        for path in sorted({route.path_format for route in Litestar(ROUTES, openapi_config=None).routes}):
            for values in self._routes()[path.removeprefix("/api/v1/clusters/{cluster}")]:
                self._route(path, values)
        asyncio.run(self._methods())
        return self.answers

    async def _find_subjects(self):
        """Names that are alive, and names that ever were. The log must stand still from here on."""
        self.alive, self.ever = [], []
        async with connect(self.nats, cluster=self.cluster) as client:
            for view in _VIEWS:
                listing, moves = await client.get(view), await client.diff(view)
                self.alive += [(view, item) for item in listing.items[:1]]
                keys = [*(each.key for each in moves.transient), *(item["key"] for item in listing.items)]
                self.ever += [(view, key) for key in list(dict.fromkeys(keys))[:1]]
            self.names = [("job", item.key) for item in (await client.jobs()).items[:1]]
        self.seq = listing.seq
        self.keys = [(view, item["key"]) for view, item in self.alive]
        self.jobs = [(view, key) for view, key in self.ever if view in WAITING_VIEWS]
        self.whatifs = [()] * any(view == "workloads" for view, _ in self.ever)  # Only Kueue has a model.
        self.views = either(_VIEWS[:1], _VIEWS)
        self.keys, self.ever = either(self.keys[:1], self.keys), either(self.ever[-1:], self.ever)
        if not (self.thorough and THOROUGH):
            self.ever, self.jobs = self.ever[::5], self.jobs[:1]
        assert self.jobs and self.keys, "the log has nothing to ask about"

    def _commands(self):
        views, now = [(view,) for view in self.views], str(self.seq)
        return {
            "get": [*views, *self.keys, ("jobs", "--at", now)],
            "jobs": [(), ("--since", now)],
            "why": [*self.jobs, *self.names],
            "history": [*self.ever, *self.names],
            "diff": views,
            "usage": [("--by", by) for by in ("job", "label:team,node,day")],
            "capacity": [()],
            "whatif": [("--seeds", "2") for _ in self.whatifs],
            "sql": [(QUERY,)],
            "tables": [(self._folder.name,)],
            "check": [()],
            "replay": [()],
            "verify": [()],
            "status": [()],
            "records": [(), ("--kind", "Event"), ("--seq", now)],
            "export": [("/dev/null",)],
            "watch": [("--no-follow", "--after", "0")],
        }

    def _command(self, name, arguments, as_table):
        for output in ("table", "json") if as_table else ("json",):
            printed = command(name, *arguments, *self.where, "-o", output)
        lines = name in ("records", "watch")
        found = list(map(json.loads, printed.splitlines())) if lines else json.loads(printed)
        self.answers["command", name, arguments] = found

    def _routes(self):
        def named(pairs):
            return [{"view": view, "key": key} for view, key in pairs]

        views = [{"view": view} for view in self.views]
        own = f"cluster={self.cluster}"
        plain = ("/", "/api/v1/clusters", "/healthz", "/readyz", "/metrics", "/views", "/check", "/timeline")
        return {path: [{}] for path in plain} | {
            "/static/{name}": [{"name": "main.js"}],
            "/views/{view}": [*views, {"view": "jobs", "?": f"at={self.seq}"}],
            "/views/{view}/{key}": named(self.keys),
            "/why/{view}/{key}": named([*self.jobs, *self.names]),
            "/pods/{view}/{key}": named([*self.jobs, *self.names[:1]]),
            "/job/{key}": named(self.names[:1]),
            "/history/{view}/{key}": named([*self.ever, *self.names]),
            "/diff/{view}": views,
            "/usage": [{"?": f"by={by}&format={form}"} for by, form in (("queue", "json"), ("job", "csv"))],
            "/jobs": [{"?": f"format={form}"} for form in ("json", "csv")],
            "/prices": [{}],
            "/labels": [{}],
            "/capacity": [{"?": f"format={form}"} for form in ("json", "csv")],
            "/whatif": [{"?": "seeds=2"} for _ in self.whatifs],
            "/whatif/submit": [{"?": f"job={quote(JOB)}"} for _ in self.whatifs],
            "/whatif/quotas": [{}],
            "/sql": [{"?": f"query={quote(QUERY)}"}],
            "/tables": [{}],
            "/records": [{"?": "limit=10"}],
            "/tables/{table}": [{"table": "jobs"}],
            **{f"/api/v1/fleet/{name}": [{"?": own}] for name in ("jobs", "usage", "capacity")},
            "/api/v1/fleet/sql": [{"?": f"{own}&query={quote(QUERY)}"}],
            "/readings": [{}, {"?": f"at={self.seq // 2}"}],
            "/moment": [{"?": f"view={view}"} for view in self.views],
            "/records/{seq}": [{"seq": seq} for seq in self._one_of_each_type()],
            "/head": [{}],
            "/api/v1/heads": [{}],
            "/lanes": [{}, {"?": f"changed_after={self.seq // 2}"}],
            "/search": [{"?": "q=a"}],
            "/changes": [{"?": "after=0"}],
        }

    def _one_of_each_type(self):
        return {record["type"]: record["seq"] for record in self.answers["command", "records", ()]}.values()

    def _route(self, path, values):
        url = self.server + path.format(cluster=self.cluster, **values) + "?" + values.get("?", "")
        with _open(url, timeout=120) as response:
            if is_stream := "event-stream" in response.headers["Content-Type"]:
                body = next(line for line in response if line.startswith(b"data: "))[6:]
            else:
                body = response.read()
            is_json = "json" in response.headers["Content-Type"] or is_stream
        name = path.removeprefix("/api/v1/clusters/{cluster}/").partition("/")[0] or path
        self.answers["route", name, tuple(values.values())] = (
            json.loads(body) if is_json else body.decode(errors="replace")
        )

    async def _methods(self):
        async def first(changes):
            async with aclosing(changes):
                return await anext(changes)

        async def listing(view):
            found, changes = await client.list_and_follow(view)
            await changes.aclose()
            return found

        async def durable(name):
            async with client.durable(name, after="0") as changes:
                return await anext(changes)

        async with connect(self.nats, cluster=self.cluster) as client, asyncio.timeout(200):
            states = [
                (view, i["key"], state)
                for view, i in self.alive
                if (state := i.get("state") or i.get("phase"))
            ]
            calls = {
                name: (getattr(client, name), self._commands()[name]) for name in ("why", "history", "diff")
            }
            calls |= {
                "get": (client.get, [*((view,) for view in self.views), *self.keys]),
                "usage": (client.usage, [("namespace",)]),
                "jobs": (client.jobs, [()]),
                "capacity": (client.capacity, [()]),
                "whatif": (lambda: client.whatif(seeds=2), self.whatifs),
                "dry_run": (lambda: client.dry_run(WORKLOAD), self.whatifs),
                "sql": (client.sql, [(QUERY,)]),
                "tables": (client.tables, [(self._folder.name,)]),
                "check": (client.check, [()]),
                "wait_for": (client.wait_for, states),
                "subscribe": (lambda: first(client.subscribe(after="0")), [()]),
                "list_and_follow": (listing, [("jobs",)]),
                "durable": (durable, [("asker",)]),
            }
            for name in sorted({name for name in vars(Client) if name[0] != "_"} - NO_QUESTIONS):
                call, argument_lists = calls[name]
                for arguments in argument_lists:
                    self.answers["method", name, arguments] = await call(*arguments)


if __name__ == "__main__":
    collect_seldom()
    share_parser(pytest.MonkeyPatch())
    print(len(Asker(*sys.argv[1:]).ask_everything()))
