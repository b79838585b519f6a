"""Walks every route as a tenant. What is foreign is read from the recording itself, not from schedlog."""

import json
import re
from collections import defaultdict
from urllib.parse import quote

from litestar import Litestar

from schedlog.engine.http.routes import ROUTES
from schedlog.events.builders import LocalQueueBuilder
from schedlog.projections.builtin import BUILTIN, WAITING_VIEWS

from .questions import JOB
from .recordings import lines

_WORD = re.compile(r"\w[\w.-]*\w")
_PREFIX = "/api/v1/clusters/{cluster}"


class Strangers:
    """The names of a recording that a tenant must not find. A name that is also its own, or a queue's, is none."""

    def __init__(self, recording, own):
        owners = defaultdict(set)
        self.keys, self.telling = set(), []
        events = [
            event for event in map(json.loads, lines(recording)) if "metadata" in event.get("object", ())
        ]
        for obj in (event["object"] for event in events):
            meta = obj["metadata"]
            namespace = meta["name"] if obj["kind"] == "Namespace" else meta.get("namespace", "")
            for name in (meta["name"], meta.get("uid"), meta.get("labels", {}).get("applicationId")):
                owners[name].add(namespace)
            if meta.get("namespace") not in (None, *own):
                self.keys.add(f"{namespace}/{meta['name']}")
        self.namespaces = {key.partition("/")[0] for key in self.keys}
        foreign = {name for name, where in owners.items() if name and where.isdisjoint({"", *own})}
        # A plain word is a name only where it stands as one.
        self.words = {name for name in foreign if not name.isalpha()}
        plain = "|".join(sorted(foreign - self.words)) or "$^"
        spaces = "|".join(self.namespaces)
        self._placed = re.compile(
            rf'(?<![\w./-])(?:{spaces})/[a-z][\w-]*|amespace\\?":\\?"(?:{spaces})\\?"'
            rf'|"(?:key|by|app)":"(?:{plain})"|(?:application|job|pod) (?:{plain})\b'
        )
        self._shared = {name for name, where in owners.items() if "" in where}

    def found_in(self, text, asked=""):
        """A name that was `asked` for may come back: hiding it would tell that it exists."""
        placed = (each for each in self._placed.findall(text) if not set(each.split("/")) <= self._shared)
        return self.words.intersection(_WORD.findall(text)).difference(_WORD.findall(asked)) | set(placed)


class Walk:
    """`answers` has the status and the text of each, by its address. `ask` gives those of one, with a token."""

    def __init__(self, ask, cluster, token, operator, most=2):
        self.ask, self.cluster, self.token, self.operator, self.most = ask, cluster, token, operator, most
        self.base = _PREFIX.format(cluster=cluster)
        self.answers = {}

    async def json(self, path, token=None):
        status, text = await self.ask(self.base + path, token or self.operator)
        assert status == 200, (path, text)
        return json.loads(text)

    async def everywhere(self, own):
        asked = await self._questions(own)
        for path in sorted({route.path_format for route in Litestar(ROUTES, openapi_config=None).routes}):
            for values in asked[path.removeprefix(_PREFIX)]:
                address = path.format(cluster=self.cluster, **values) + "?" + values.get("?", "")
                self.answers[address] = await self.ask(address, self.token)
        return self.answers

    async def _questions(self, own):
        """The subjects are those that have most to do with others: it is they whose answers could name them."""
        jobs = self.jobs = (await self.json("/jobs?since=0&sort=wait"))["items"]
        jobs.sort(key=lambda job: not job["by"])
        mine = [job["key"] for job in jobs if job["key"].partition("/")[0] in own][: 2 * self.most]
        theirs = [job["key"] for job in jobs if job["key"].partition("/")[0] not in own][:1]
        named = [{"view": "job", "key": key} for key in (*mine, *theirs, theirs[0][:-1], mine[0][:-1])]
        named += [{"view": "job", "key": theirs[0].partition("/")[2]}]
        named += [{"view": "job", "key": f"{own[0]}/{theirs[0].partition('/')[2]}"}]
        middle = (await self.json("/views/nodes"))["seq"] // 2
        items, views = [], []
        for view in BUILTIN:
            keys = [item["key"] for item in (await self.json(f"/views/{view}?at={middle}"))["items"]]
            if not keys:
                continue
            seen = [
                item["key"] for item in (await self.json(f"/views/{view}?at={middle}", self.token))["items"]
            ]
            chosen = [*seen[: self.most], *sorted({*keys} - {*seen})[:1]]
            items += [{"view": view, "key": key, "?": f"at={middle}"} for key in chosen]
            views.append(view)
        waiting = [item for item in items if item["view"] in WAITING_VIEWS]
        cited = {1, middle}
        for key in mine[: self.most]:
            story = await self.json(f"/why/job/{key}")
            cited.update(seq for each in story["endings"] for seq in each["records"])
            cited.update(holder["seq"] for each in story["blockers"] for holder in each["holders"][:1])

        def each(*queries):
            return [{"?": query} for query in queries]

        local_queue = LocalQueueBuilder("gpu", theirs[0].partition("/")[0]).obj()
        fleet = f"cluster={self.cluster}"
        plain = ("/", "/api/v1/clusters", "/healthz", "/readyz", "/metrics", "/views", "/timeline", "/tables")
        return {path: [{}] for path in plain} | {
            "/static/{name}": [{"name": "main.js"}],
            "/lanes": [{}, {"?": "state=preempted"}, {"?": "changed_after=1"}],
            "/search": [{"?": f"q={text}"} for text in ("a", "-")],
            "/views/{view}": [
                {"view": view, "?": q} for view in [*views, "all-jobs"] for q in ("", f"at={middle}&limit=2")
            ],
            "/views/{view}/{key}": items,
            "/why/{view}/{key}": [
                *named,
                *({**one, "?": f"until={middle}"} for one in named[: self.most] + waiting),
            ],
            "/history/{view}/{key}": [*named, *items],
            "/pods/{view}/{key}": [*waiting, *named[:1]],
            "/job/{key}": named[: self.most],
            "/diff/{view}": [{"view": view, "?": q} for view in views for q in ("", f"since={middle}")],
            "/check": each("grace=0s", f"grace=0s&at={middle}"),
            "/usage": each("by=namespace,label:team,job", "by=queue,job&format=csv"),
            "/jobs": each(
                "since=0", "since=0&format=csv", f"until={middle}", f"namespace={theirs[0].split('/')[0]}"
            ),
            "/prices": each(""),
            "/labels": each(""),
            "/capacity": each("by=node&format=csv"),
            "/whatif": each(f"apply={quote(json.dumps([local_queue]))}"),
            "/whatif/submit": each(f"job={quote(JOB)}"),
            "/whatif/quotas": each(""),
            "/sql": each(f"query={quote('FROM jobs')}"),
            "/tables/{table}": [{"table": "jobs"}],
            "/records": each("", f"since={middle}", f"key={theirs[0]}", f"key={mine[0][:-1]}", "kind=Nodez"),
            "/records/{seq}": [{"seq": seq} for seq in sorted(cited)[: 6 * self.most]],
            "/readings": each("", f"at={middle}"),
            "/moment": each("choose=true", *(f"view={view}&at={middle}" for view in views)),
            "/head": [{}],
            "/api/v1/heads": [{}],
            "/changes": each("follow=false", "view=all-jobs&follow=false"),
            "/api/v1/fleet/jobs": each(f"{fleet}&since=0"),
            "/api/v1/fleet/usage": each(f"{fleet}&by=job"),
            "/api/v1/fleet/capacity": each(fleet),
            "/api/v1/fleet/sql": each(f"{fleet}&query={quote('FROM jobs')}"),
        }
