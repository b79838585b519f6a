from copy import deepcopy
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schedlog.events import BadInput, Event
from schedlog.events.redact import REDACTED as R
from schedlog.events.redact import Redactor
from schedlog.events.saved import read_saved


def redacted(thing, **options):
    event = Event("ADDED", "", object=deepcopy(thing))
    Redactor(**options).redact(event)
    return event.object


@pytest.mark.parametrize(
    "text",
    [
        "run --token=§ --fast",
        "run --hf-token § --fast",
        "export DB_PASSWORD='§'; run",
        "AWS_SECRET_ACCESS_KEY=§ run",
        "cannot reach postgresql://etl:§@db:5432/x",
        "curl -H 'Authorization: Bearer §' host",
        "curl -H 'X-Api-Key: §' host",
        '{"user":"ann","password":"§"}',
        r"{\"password\": \"§\"}",
        "https://host/x?access_token=§&page=2",
        "db:\n  secret: §\n  port: 1",
    ],
)
def test_a_credential_goes_and_its_surroundings_stay(text):
    event = Event(
        "ADDED", "", "", {"note": text.replace("§", "s3cr3t")}, {"message": text.replace("§", "pw")}
    )
    Redactor().redact(event)
    assert event.object["note"] == event.fields["message"] == text.replace("§", R)


@pytest.mark.parametrize(
    "text",
    [
        "--max-tokens=4096",
        "--tokenizer=bert",
        "--token-file=/path",
        "--eos-token=</s>",
        "--token=$(TOKEN)",
        "host:5000/trainer:2@sha256:abc",
        "failed to fetch token: connection refused",
        'MountVolume.SetUp failed for volume "token" : secret "x" not found',
        "0/4 nodes are available: 4 Insufficient nvidia.com/gpu.",
        "Preempted by sk-learn-training-job-0123456789",
    ],
)
def test_harmless_text_stays(text):
    thing = {"args": [text, "next"], "message": text, "metadata": {"annotations": {"a": text}}}
    assert redacted(thing) == thing


def test_a_template_at_any_depth():
    def job(secret, **metadata):
        container = {
            "env": [{"name": "A", "value": secret}, {"name": "KEPT", "value": "1"}],
            "args": ["--password", secret, "--epochs", "3", f"--token={secret}"],
            "livenessProbe": {"httpGet": {"httpHeaders": [{"name": "KEPT", "value": secret}]}},
        }
        metadata["annotations"] = {
            "kubectl.kubernetes.io/last-applied-configuration": secret,
            "original": f'{{"env":[{{"name":"A","value":"{secret}"}}]}}',
            "yunikorn.apache.org/user.info": '{"user":"oidc:ann@example.com"}',
        }
        spec = {"initContainers": [container], "volumes": [{"flexVolume": {"options": {"password": secret}}}]}
        return {"spec": {"resources": [{"template": {"metadata": metadata, "spec": spec}}]}}

    assert redacted(job("two words", managedFields=[]), keep_env=["KEPT"]) == job(R)


def test_secrets_and_known_tokens():
    assert redacted({"kind": "Secret", "data": {"name": "x"}, "stringData": {"b": "y"}}) == {
        "kind": "Secret",
        "data": {"name": R},
        "stringData": {"b": R},
    }
    assert redacted({"args": ["login hf_" + "a" * 30]}) == {"args": [f"login {R}"]}


@pytest.mark.parametrize("path", ['a.*["x.y/z"]', "a[0].'x.y/z'", 'a."x.y/z"'])
def test_paths(path):
    assert redacted({"a": [{"x.y/z": 1, "x": 2}]}, paths=[path]) == {"a": [{"x.y/z": R, "x": 2}]}


@pytest.mark.parametrize("path", ["", "a..b", "a.", 'a["b', "metadata.*", "kind"])
def test_bad_paths(path):
    with pytest.raises(BadInput, match="redaction path"):
        Redactor([path])


@pytest.mark.parametrize("unit", ["a", ":", "://a:", "eyJ-", "sk-", "token ", '"token"', " "])
def test_the_end_of_a_huge_string_is_reached(unit):
    text = unit * (2**19 // len(unit))
    assert redacted({"note": text + " @ x --token=pw"})["note"].endswith(f"--token={R}")


WORDS = ["env", "value", "name", "annotations", "httpHeaders", "kind", "Secret", "data", "--token", "a"]
TEXT = st.lists(st.sampled_from([*WORDS, *"=:@ \"'/&"]), max_size=8).map("".join)
SHAPES = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3),
)


@settings(derandomize=True, deadline=None, database=None)
@given(SHAPES)
def test_any_shape_is_redacted_once_and_for_all(shape):
    once = redacted({"spec": shape}, paths=["spec.a.*"])
    assert redacted(once, paths=["spec.a.*"]) == once


def test_a_recording_loses_its_credentials_and_keeps_its_status():
    redactor, leaked = Redactor(), 0
    with (Path(__file__).parents[2] / "engine/demo/volcano-a.jsonl.zst").open("rb") as file:
        for event in read_saved(file, "demo"):
            leaked += b"FAKE" in msgspec.json.encode(event)
            before = deepcopy([event.object.get("status"), event.object.get("message")])
            redactor.redact(event)
            assert b"FAKE" not in msgspec.json.encode(event)
            assert [event.object.get("status"), event.object.get("message")] == before
    assert leaked
