"""The audits give one answer on the command line, in Python and over HTTP."""

import json
from urllib.request import urlopen

import msgspec

from schedlog.engine import connect
from support.recordings import recording
from support.servers import Daemon, free_ports, schedlog

VOLCANO = recording("volcano-a")
KEY = "hpc/param-sweep"


async def test_three_ways_in_one_answer():
    [port] = free_ports(1)
    async with connect(file=VOLCANO) as client:
        questions = {
            f"why jobs {KEY}": (f"why/jobs/{KEY}", await client.why("jobs", KEY)),
            f"history {KEY}": (f"history/job/{KEY}", await client.history(KEY)),
            f"history jobs {KEY}": (f"history/jobs/{KEY}", await client.history("jobs", KEY)),
            "diff jobs --since 600": ("diff/jobs?since=600", await client.diff("jobs", since=600)),
            "usage --by job": ("usage?by=job", await client.usage("job")),
            "jobs -n nlp,hpc --since 0 --sort wait": (
                "jobs?namespace=nlp,hpc&since=0&sort=wait",
                await client.jobs(namespace=["nlp", "hpc"], since=0, sort="wait"),
            ),
            "check --grace 0s": ("check?grace=0s", await client.check(grace=0)),
        }
    base = f"http://127.0.0.1:{port}/api/v1/clusters/default"
    with Daemon("serve", "-f", VOLCANO, "--listen", f"127.0.0.1:{port}") as server:
        server.wait_for("http://")
        for words, (path, in_python) in questions.items():
            printed = json.loads(schedlog(*words.split(), "-f", VOLCANO, "-o", "json").stdout)
            assert (
                printed == json.load(urlopen(f"{base}/{path}")) == json.loads(msgspec.json.encode(in_python))
            )
        csv = urlopen(f"{base}/usage?format=csv")
        assert csv.headers.get_content_type() == "text/csv"
        assert csv.read().decode() == schedlog("usage", "-f", VOLCANO, "-o", "csv").stdout
