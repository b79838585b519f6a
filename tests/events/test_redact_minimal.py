"""`--minimal`, and what redaction leaves of real recordings."""

import re
from copy import deepcopy

import msgspec
import pytest

from schedlog.engine import connect
from schedlog.engine.replay.folding import replay
from schedlog.engine.transfer.importing import import_files
from schedlog.events import Event
from schedlog.events.redact import Redactor
from schedlog.events.redact.minimal import MEANINGFUL
from support.logs import saved_file, stream_log
from support.recordings import ROOT, lines, recording
from support.sampling import either


def minimal(thing):
    event = Event("ADDED", "", object=deepcopy(thing))
    Redactor(minimal=True).redact(event)
    return event.object


def test_commands_and_foreign_annotations_go_at_any_depth():
    def job(whole):
        def marked(**fields):
            return fields if whole else {}

        annotations = {"gpu-fraction": "0.5"} | marked(**{"volcano.sh/note": "x", "example.com/owner": "x"})
        hook = {"exec": marked(command=["x"])}
        container = {"image": "i", "livenessProbe": hook, "lifecycle": {"preStop": hook}}
        template = {
            "metadata": {"annotations": annotations, "labels": {"command": "train"}},
            "spec": {"initContainers": [container | marked(command=["x"], args=["x"])]},
        }
        spec = {
            "workerGroupSpecs": [{"replicas": 2, "template": template} | marked(rayStartParams={"a": "x"})],
            "driver": {"cores": 1, "serviceAnnotations": marked(a="x")} | marked(javaOptions="x"),
        }
        spec |= marked(entrypoint="x", runtimeEnvYAML="x", arguments=["x"], sparkConf={}, hadoopConf={})
        return {"spec": spec}

    assert minimal(job(whole=True)) == job(whole=False)


@pytest.mark.parametrize(
    ("kind", "annotation"),
    [("Event", "evictor-pod-group-name"), ("Namespace", "yunikorn.apache.org/namespace.quota")],
)
def test_annotations_with_a_meaning_stay(kind, annotation):
    thing = {"kind": kind, "metadata": {"annotations": {annotation: "a", "other": "b"}}}
    assert minimal(thing)["metadata"]["annotations"] == {annotation: "a"}


def test_a_schedulers_configuration_stays():
    queues = (
        "partitions:\n- name: default\n  placementrules:\n  - name: tag\n    value: namespace\n    parent:\n"
        "      name: fixed\n      value: root.tenants\n  queues:\n  - name: auth\n    submitacl: ' research'\n"
    )
    data = {
        "queues.yaml": queues,
        "arguments": "binpack.weight: 10",
        "admissionController.bypassAuth": "true",
    }
    thing = {"kind": "ConfigMap", "metadata": {}, "data": data}
    assert minimal(thing) == thing


@pytest.mark.parametrize("name", ["volcano-a", "kueue-a", "yunikorn-synthetic"])
async def test_it_changes_no_answer(name, nats_url, cluster, tmp_path):
    path = either(saved_file(tmp_path / "start.jsonl", lines(name)[:500]), recording(name))

    async def answers(cluster, redactor):
        async with stream_log(nats_url, cluster) as log, connect(nats_url, cluster=cluster) as client:
            done = await import_files(log, [str(path)], redactor)
            found = [(await replay(log)).digest, await client.usage("job"), await client.check(grace=0)]
            view = {"volcano-a": "jobs", "kueue-a": "workloads", "yunikorn-synthetic": "apps"}[name]
            items = (await client.get(view, at=done.seq // 2)).items
            assert items
            for item in either(items[-1:], items[:: max(1, len(items) // 2)]):
                found += [await client.why(view, item["key"]), await client.history(view, item["key"])]
            return done.head, msgspec.json.encode(found).replace(cluster.encode(), b"")

    head, whole = await answers(cluster, Redactor())
    minimal_head, reduced = await answers(cluster + "m", Redactor(minimal=True))
    assert reduced == whole
    assert minimal_head != head or name == "yunikorn-synthetic"


def test_every_annotation_that_a_projection_reads_stays():
    source = "".join(path.read_text() for path in (ROOT / "projections").rglob("*.py"))
    constants = dict(re.findall(r'^(\w+) = "([\w./-]+)"$', source, re.MULTILINE))
    read = re.findall(r'annotations(?:\.get\(|\[)(?:"([^"]+)"|(\w+))', source)
    read += re.findall(r'(?:"([^"]+)"|\b(_[A-Z_]+)) in [\w.]*annotations', source)
    names = {literal or constants[constant] for literal, constant in read}
    assert len(names) > 10
    assert names - MEANINGFUL == set()
