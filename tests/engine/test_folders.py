"""Folders and streams as `kubectl cluster-info dump` and must-gather write them."""

import gzip
import json
import os
import subprocess
from io import BytesIO

import pytest
import yaml

from schedlog.engine.log import folders
from schedlog.engine.log.files import messages_of
from schedlog.engine.runtime.progress import QUIET
from schedlog.events import BadInput
from schedlog.events.builders import NodeBuilder, PodBuilder
from schedlog.events.saved import read_saved
from support.kube import kube_program
from support.logs import answer, minute
from support.sampling import either
from support.servers import schedlog

POD, NODE = PodBuilder("p").added()["object"], NodeBuilder("n").added()["object"]
AUDITED = {"kind": "Event", "apiVersion": "audit.k8s.io/v1", "auditID": "1", "stage": "ResponseComplete"}


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(folder)


def objects(path):
    return [json.loads(message)["object"] for message in messages_of(path, QUIET)]


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_what_a_real_kubectl_dumps(kube, nats_url, cluster, tmp_path, form):
    namespace = kube.namespace()
    spec = {"containers": [{"name": "c", "image": "i", "env": [{"name": "TOKEN", "value": "FAKE"}]}]}
    pod = kube.create(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "namespace": namespace}, "spec": spec}
    )
    subject = {"kind": "Pod", "namespace": namespace, "name": "p", "uid": pod["metadata"]["uid"]}
    said = {"involvedObject": subject, "reason": "FailedScheduling", "message": "0/3 nodes are available"}
    kube.create(
        {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e", "namespace": namespace}} | said
    )
    dump = [kube_program("kubectl"), "--kubeconfig", kube.kubeconfig(), "--cache-dir", tmp_path / "cache"]
    dump += ["cluster-info", "dump", "--namespaces", f"{namespace},{kube.namespace()}", "-o", form]
    subprocess.run([*dump, "--output-directory", tmp_path / "dump"], check=True, capture_output=True)
    printed = subprocess.run(dump, check=True, capture_output=True, text=True).stdout
    assert "==== START logs" in printed
    where = ("--nats", nats_url, "--cluster", cluster)
    answers = [answer("jobs", "-f", "-", input=printed)]
    if form in either(["json"], ["json", "yaml"]):
        assert [answer("import", tmp_path / "dump", *where)["appended"] > 0 for _ in range(2)] == [
            True,
            False,
        ]
        answers.append(answer("jobs", *where))
    if form in either(["yaml"], ["json", "yaml"]):
        answers.append(answer("jobs", "-f", tmp_path / "dump"))
        assert said["message"] in str(answer("why", f"{namespace}/p", "-f", tmp_path / "dump")["waits"])
    for found in answers:
        assert [(job["key"], job["state"]) for job in found["items"]] == [(f"{namespace}/p", "waiting")]
    assert "FAKE" not in str(objects(str(tmp_path / "dump")))


@pytest.mark.parametrize(
    "write", [lambda thing: json.dumps(thing, indent=2), lambda thing: "---\n" + yaml.dump(thing)]
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("size", [1, 7, 2**16])
def test_logs_in_a_stream_are_passed_over_whatever_they_hold(write, end, size):
    class Slow(BytesIO):
        def read1(self, _):
            return super().read1(size)

    mark = "==== {} logs for container c of pod ml/{} ====\n".format
    log = f"{mark('START', 'p')}{write(POD)}\n{mark('END', 'other')}no line end{mark('END', 'p')}"
    quoting = POD | {"spec": {"note": f"a\n{mark('START', 'p')}"}}
    ahead = f"{write(quoting)}\n{log}{mark('START', 'q')}{mark('END', 'q')}"
    events = list(read_saved(Slow(f"{ahead}{write(NODE)}".replace("\n", end).encode()), "f"))
    assert [event.object for event in events] == [quoting, NODE]
    assert events[1].line == ahead.count("\n") + 1 + write(NODE).startswith("---")
    with pytest.raises(BadInput, match="ends within a container's log"):
        list(read_saved(Slow(ahead[:-20].encode()), "f"))


def test_a_must_gather_is_one_listing(tmp_path):
    def version(number, phase):
        return POD | {"metadata": POD["metadata"] | {"resourceVersion": number}, "status": {"phase": phase}}

    bare = {
        name: part for name, part in version("10", "Running").items() if name not in ("kind", "apiVersion")
    }
    path = fill(
        tmp_path / "must-gather.local.1/quay-io-openshift-sha256-0",
        {
            "timestamp": "2026-03-01 03:12:00 +0000 UTC",
            "event-filter.html": "<html>",
            "audit_logs/kube-apiserver/master-0-audit.log.gz": gzip.compress(json.dumps(AUDITED).encode()),
            "cluster-scoped-resources/core/nodes/n.yaml": "---\n" + yaml.dump(NODE),
            "etcd_info/member_list.json": '{"members": []}',
            "etcd_info/endpoint_health.json": '[{"endpoint": "a"}]',
            "monitoring/metrics.json": "# HELP up\nup{a=: 1}: [",
            "nodes/n/kubelet.yaml": "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n",
            "namespaces/default/apps/deployments.yaml": "apiVersion: apps/v1\nitems: null\nkind: DeploymentList\n",
            "namespaces/default/core/pods.yaml": yaml.dump(
                {"apiVersion": "v1", "kind": "PodList", "items": [bare]}
            ),
            "namespaces/default/pods/p/p.yaml": yaml.dump(version("9", "Pending")),
            "namespaces/default/pods/p/c/c/logs/current.log": json.dumps(PodBuilder("x").added()["object"]),
        },
    )
    assert objects(str(tmp_path)) == [NODE, version("10", "Running")]
    warned = schedlog("get", "nodes", "-f", path).stderr.splitlines()
    assert [line.count("passed over") for line in warned] == [1] * 4
    assert "member_list.json" in warned[1]
    assert "1 more file" in warned[3]


def test_links_pipes_and_hidden_folders_are_not_followed(tmp_path):
    outside = fill(tmp_path / "outside", {"pod.json": json.dumps(POD)})
    path = fill(tmp_path / "dump", {"nodes.json": json.dumps(NODE), ".git/pod.json": json.dumps(POD)})
    os.symlink(outside, f"{path}/folder")
    os.symlink(f"{outside}/pod.json", f"{path}/pod.json")
    os.symlink("loop", f"{path}/loop")
    os.mkfifo(f"{path}/pipe.json")
    assert objects(path) == [NODE]
    assert schedlog("get", "nodes", "-f", path).stderr.count("is a symbolic link") == 2


PODS = {"apiVersion": "v1", "items": [{"metadata": {"name": "p"}}], "kind": "PodList"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.json": json.dumps(NODE), "pods.json": json.dumps(PODS)[:-9]}, r"pods\.json:1: .*cut short"),
        ({"a.json": json.dumps(NODE), "pods.yaml": yaml.dump(PODS)[:-14]}, r"pods\.yaml:3: .*no kind"),
        ({"day.jsonl": json.dumps(NodeBuilder("n").added(minute(0)))}, r"day\.jsonl is a recording"),
        (
            {"notes.txt": "", "audit.json": json.dumps(AUDITED)},
            "has no .json or .yaml file with Kubernetes objects",
        ),
        ({"d/" * 17 + "a.json": ""}, "over 16 folders deep"),
        ({f"{number}.log": "" for number in range(31)}, "over 30 files and folders"),
        ({"a.json": " " * 600, "b.yaml": " " * 600, "c.log": ""}, "MiB of JSON and YAML"),
    ],
)
def test_a_folder_is_refused_with_the_cause(tmp_path, monkeypatch, files, cause):
    monkeypatch.setattr(folders, "MAX_ENTRIES", 30)
    monkeypatch.setattr(folders, "MAX_LIST", 1000)
    with pytest.raises(BadInput, match=cause):
        objects(fill(tmp_path, files))
