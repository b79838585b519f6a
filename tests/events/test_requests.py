import pytest

from schedlog.events.objects.core import Container, ContainerStatus, PodSpec, PodStatus, Resources
from schedlog.events.requests import effective_request


def cpus(count, name="", policy=""):
    return Container(name, Resources({"cpu": count}), policy)


def sidecar(count, name=""):
    return cpus(count, name, "Always")


@pytest.mark.parametrize(
    ("extras", "milli"),
    [
        ({}, 3000),
        ({"init_containers": (cpus(2),)}, 3000),
        ({"init_containers": (cpus(5), cpus(4))}, 5000),
        ({"init_containers": (sidecar(1),)}, 4000),
        ({"init_containers": (sidecar(1), cpus(5))}, 6000),
        ({"init_containers": (cpus(5), sidecar(1))}, 5000),
        ({"overhead": {"cpu": "250m"}}, 3250),
        ({"resources": Resources({"cpu": 8}), "overhead": {"cpu": "250m"}}, 8250),
        ({"resources": Resources(limits={"cpu": 8})}, 3000),
        ({"resources": Resources({"example.com/gpu": 1})}, 3000),
    ],
)
def test_init_containers_sidecars_pod_level_requests_and_overhead(extras, milli):
    assert effective_request(PodSpec(containers=(cpus(1), cpus(2)), **extras)) == {"cpu": milli}


def test_each_resource_peaks_on_its_own():
    init = Container(resources=Resources({"cpu": 1, "memory": 7}))
    spec = PodSpec(containers=(Container(), cpus(2)), init_containers=(init,))
    assert effective_request(spec) == {"cpu": 2000, "memory": 7000}


def test_a_limit_stands_in_only_for_a_missing_request():
    container = Container(resources=Resources({"cpu": 0}, {"cpu": 4, "nvidia.com/gpu": 2}))
    spec = PodSpec(containers=(container,), resources=Resources(limits={"memory": 9}))
    assert effective_request(spec) == {"cpu": 0, "nvidia.com/gpu": 2000, "memory": 9000}


def test_a_resize_counts_the_larger_size_of_each_container():
    spec = PodSpec(containers=(cpus(1, "down"), cpus(4, "up")), init_containers=(sidecar(1, "proxy"),))
    down, up, proxy = (ContainerStatus(name, Resources({"cpu": 2})) for name in ("down", "up", "proxy"))
    assert effective_request(spec, PodStatus("Running", (up, down), (proxy,))) == {"cpu": 8000}


def test_a_bad_quantity_is_named():
    with pytest.raises(ValueError, match="'lots' is not a quantity"):
        effective_request(PodSpec(containers=(cpus("lots"),)))
