"""Servers that tests share. A test keeps apart from the others by using its own cluster."""

import uuid

import pytest

from schedlog.engine.runtime.collector import collect_seldom
from support import servers
from support.forking import Forker
from support.kube import KubeServer
from support.servers import VERSIONS, NatsServer
from support.sharing import share_parser, share_recordings

collect_seldom()

# They start in this order, so that none is left running alone at the end.
_LONGEST = (
    "faults",
    "notify",
    "bridged",
    "running",
    "timeline",
    "demo",
    "tables",
    "release",
    "packaging",
)


def pytest_collection_modifyitems(items):
    ranks = {f"test_{name}.py": rank for rank, name in enumerate(_LONGEST)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


@pytest.fixture(scope="session", autouse=True)
def savings():
    with Forker(servers.clean_env()) as forker, pytest.MonkeyPatch.context() as patch:
        patch.setattr(servers, "start_process", forker.start)
        share_parser(patch)
        share_recordings(patch)
        yield


@pytest.fixture(scope="module")
def nats_url(tmp_path_factory):
    """One for each file, as `serve` and `status` read every log that a server has."""
    with NatsServer("recent", tmp_path_factory.mktemp("nats-recent")) as server:
        yield server.url


@pytest.fixture(scope="module")
def system_nats_url(tmp_path_factory):
    with NatsServer("system", tmp_path_factory.mktemp("nats-system")) as server:
        yield server.url


@pytest.fixture(params=VERSIONS)
def any_nats_url(request):
    return request.getfixturevalue("nats_url" if request.param == "recent" else "system_nats_url")


@pytest.fixture(scope="session")
def kube(tmp_path_factory):
    """An API server with all CRDs. A test takes its own `kube.namespace()`, and leaves the server running."""
    with KubeServer(tmp_path_factory.mktemp("kube")) as server:
        server.install_crds()
        yield server


@pytest.fixture
def cluster():
    return f"c{uuid.uuid4().hex[:12]}"
