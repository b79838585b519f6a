"""What the chart renders, with no cluster."""

import base64

import pytest
import yaml
from deploy.charts import (
    CHOSEN,
    COMPONENTS,
    EVERYTHING,
    by_name,
    external,
    helm,
    pod_templates,
    render,
    with_first_values,
)

from deploy import kinds
from schedlog.engine.bridge.plan import CLUSTER_WIDE, DEFAULT_KINDS, SCHEDULER_CONFIG_MAPS
from support.crds import RESOURCES
from support.servers import ROOT, schedlog

SECURED = external(credsSecret="creds", caSecret="ca", certSecret="cert")
IDENTITY = {("", "namespaces", "get", "kube-system")}
UNNAMED = set(DEFAULT_KINDS) - {"ConfigMap"}
MONITORED = {"serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}}, "cluster": "007"}


@pytest.fixture(scope="module")
def default():
    return render()


@pytest.fixture(scope="module")
def everything():
    return render(EVERYTHING)


def grants(role):
    return {
        (group, resource, verb, name)
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
        for name in rule.get("resourceNames", ["*"])
    }


def reading(kinds, names=("*",)):
    return {
        (kind.rpartition("/")[0], RESOURCES[kind].plural, verb, name)
        for kind in kinds
        for verb in ("list", "watch")
        for name in names
    }


def roles(values):
    return {m["metadata"].get("namespace"): grants(m) for m in render(values) if m["kind"].endswith("Role")}


@pytest.mark.parametrize("values", [{}, CHOSEN, SECURED, MONITORED, EVERYTHING])
def test_lint(values):
    result = helm("lint", "--strict", values=values)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_role_reads_exactly_what_the_bridge_records(default):
    (role,) = by_name(default, "ClusterRole", "Role").values()
    assert grants(role) == reading(UNNAMED) | reading(["ConfigMap"], SCHEDULER_CONFIG_MAPS) | IDENTITY


def test_the_list_of_kinds_is_current():
    assert kinds.LIST.read_text() == kinds.listing(), "run `make kinds`"


def test_chosen_namespaces_get_roles():
    inside = reading(UNNAMED - CLUSTER_WIDE - {"Event"})
    inside.add(("yunikorn.apache.org", "applications/status", "patch", "*"))
    anywhere = {*SCHEDULER_CONFIG_MAPS, "own-scheduler-configmap"} - {"yunikorn-configs"}
    assert roles(CHOSEN) == {
        None: reading(CLUSTER_WIDE) | reading(["ConfigMap"], anywhere) | IDENTITY,
        "default": inside,
        "kube-public": inside,
        "kube-node-lease": reading(["ConfigMap"], ["yunikorn-configs"]),
    }


def test_chosen_namespaces_are_the_only_ones_that_may_be_read():
    granted = roles({"bridge": {"namespaces": ["ml"]}})[None]
    assert {grant for grant in granted if grant[1] == "namespaces"} == reading(
        ["Namespace"], ["ml"]
    ) | IDENTITY


def test_namespaces_alone_need_no_cluster_role():
    granted = roles({"bridge": {"namespaces": ["ml"], "withoutKinds": [*sorted(CLUSTER_WIDE), "ConfigMap"]}})
    assert granted == {"ml": reading(UNNAMED - CLUSTER_WIDE)}


def test_pods_get_no_more_than_they_need(default):
    templates = pod_templates(default)
    assert set(templates) == {*COMPONENTS, "nats"}
    for name, template in templates.items():
        (container,) = template["spec"]["containers"]
        assert template["spec"]["automountServiceAccountToken"] is (name == "bridge")
        assert template["spec"]["enableServiceLinks"] is False
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["limits"]["memory"]
        assert ("SCHEDLOG_TOKEN" in [variable["name"] for variable in container["env"]]) is (name == "server")


def test_the_bridge_has_a_standby_that_a_drain_spares(default):
    bridge = by_name(default, "Deployment")["bridge"]["spec"]
    budget = by_name(default, "PodDisruptionBudget")["bridge"]["spec"]
    (apart,) = bridge["template"]["spec"]["affinity"]["podAntiAffinity"].popitem()[1]
    assert (bridge["replicas"], budget["maxUnavailable"]) == (2, 1)
    assert budget["selector"] == apart["podAffinityTerm"]["labelSelector"] == bridge["selector"]


def test_no_two_secrets_are_alike(default):
    secrets = [by_name(manifests, "Secret")["schedlog"]["data"] for manifests in (default, render())]
    values = {base64.b64decode(value) for secret in secrets for value in secret.values()}
    assert len(values) == 6
    assert min(map(len, values)) >= 32


def test_the_subscriber_is_the_one_of_the_plain_configuration(default):
    def accounts(config):
        lines = map(str.strip, config[config.index("users:") :].splitlines())
        return [line for line in lines if line and not line.startswith("#")]

    bundled = by_name(default, "ConfigMap")["nats"]["data"]["nats.conf"]
    assert accounts(bundled) == accounts((ROOT / "deploy/nats/nats.conf").read_text())


def test_an_external_nats_leaves_out_the_bundled_one_and_mounts_its_files():
    manifests = render(SECURED)
    assert not [m for m in manifests if m["metadata"]["name"].endswith("-nats")]
    assert list(by_name(manifests, "Secret")["schedlog"]["data"]) == ["token"]
    pod = pod_templates(manifests)["projector"]["spec"]
    (container,) = pod["containers"]
    folders = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    secrets = [volume for volume in pod["volumes"] if "secret" in volume]
    files = {f"{folders[v['name']]}/{item['path']}" for v in secrets for item in v["secret"]["items"]}
    named = {v["name"]: v["value"] for v in container["env"] if v["value"].startswith("/")}
    assert set(named.values()) == files
    assert set(named) == {f"SCHEDLOG_NATS_{name}" for name in ("CREDS", "CA", "CERT", "KEY")}


def test_options_that_no_other_test_runs_are_the_command_lines_own():
    values = {"bridge": {"yunikorn": "http://127.0.0.1:9080"}, "projections": ["mine:View"]}
    templates = pod_templates(render(values))
    for component, option in (
        ("bridge", "--yunikorn=http://127.0.0.1:9080"),
        ("projector", "--projection=mine:View"),
    ):
        (container,) = templates[component]["spec"]["containers"]
        assert option in container["args"]
        assert schedlog(*container["args"], "--help").returncode == 0


def test_only_the_bridge_may_connect_beyond_nats_and_dns(default):
    policies = {name: policy["spec"] for name, policy in by_name(default, "NetworkPolicy").items()}
    assert set(policies) == {*COMPONENTS, "nats"}
    assert [name for name, policy in policies.items() if {} in policy.get("egress", ())] == ["bridge"]
    ((peer,),) = [rule["from"] for rule in policies["nats"]["ingress"]]
    for name, template in pod_templates(default).items():
        for selector in (policies[name]["podSelector"], peer["podSelector"]):
            assert selector["matchLabels"].items() <= template["metadata"]["labels"].items()


def test_a_narrowed_policy_has_no_rule_that_admits_everybody():
    api = {"to": [{"ipBlock": {"cidr": "192.0.2.1/32"}}]}
    values = external() | {"networkPolicy": {"serverFrom": [], "metricsFrom": [], "egress": [api]}}
    policies = [policy["spec"] for policy in by_name(render(values), "NetworkPolicy").values()]
    assert [(policy.get("ingress"), policy["egress"][1:]) for policy in policies] == [(None, [api])] * 4


def test_the_service_monitor_reaches_every_component(default):
    assert not by_name(default, "ServiceMonitor")
    manifests = render(MONITORED)
    (monitor,) = by_name(manifests, "ServiceMonitor").values()
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    endpoints = {endpoint["port"]: endpoint for endpoint in monitor["spec"]["endpoints"]}
    for name in COMPONENTS:
        service = by_name(manifests, "Service")[name]
        assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
        endpoint = endpoints[service["spec"]["ports"][0]["name"]]
        assert endpoint["honorLabels"]
        if name == "server":
            assert endpoint["authorization"] == {"credentials": {"name": "schedlog", "key": "token"}}
        else:
            assert endpoint["relabelings"][0]["replacement"] == "007"


def test_the_service_monitor_follows_the_server_to_tls(everything):
    server, others = by_name(everything, "ServiceMonitor")["schedlog"]["spec"]["endpoints"]
    assert (server["scheme"], others.get("scheme")) == ("https", None)
    assert server["tlsConfig"] == {
        "serverName": "schedlog-server.recorder.svc",
        "ca": {"secret": {"name": "tls", "key": "ca.crt"}},
    }


@pytest.mark.parametrize("values", [{}, EVERYTHING])
def test_values_that_an_upgrade_lacks_take_their_defaults(values, tmp_path):
    values = values | {"existingSecret": "own"}
    assert render(values, chart=with_first_values(tmp_path)) == render(values)


def test_each_part_gets_only_the_access_that_it_needs(everything):
    assert grants(by_name(everything, "ClusterRole")["recorder:schedlog-server"]) == {
        ("authentication.k8s.io", "tokenreviews", "create", "*"),
        ("authorization.k8s.io", "subjectaccessreviews", "create", "*"),
    }
    pods = {name: template["spec"] for name, template in pod_templates(everything).items()}
    assert {name for name, pod in pods.items() if pod["automountServiceAccountToken"]} == {"bridge", "server"}
    assert [name for name, pod in pods.items() if "tls.key" in str(pod)] == ["server"]
    assert [name for name, pod in pods.items() if "SCHEDLOG_WEBHOOK" in str(pod)] == ["notify"]
    policies = {name: policy["spec"] for name, policy in by_name(everything, "NetworkPolicy").items()}
    assert set(policies) == set(pods)
    assert {name for name, p in policies.items() if {} in p.get("egress", ())} == {
        "bridge",
        "server",
        "notify",
    }
    assert "ingress" not in policies["backup"]


def test_labels_and_affinity_reach_every_pod_and_bridges_stay_apart():
    term = {"matchExpressions": [{"key": "gpu", "operator": "DoesNotExist"}]}
    nodes = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    values = EVERYTHING | {"podLabels": {"team": "007"}, "affinity": {"nodeAffinity": nodes}}
    templates = pod_templates(render(values))
    assert set(templates) == {*COMPONENTS, "nats", "notify", "backup"}
    for name, template in templates.items():
        assert template["metadata"]["labels"]["team"] == "007"
        assert template["spec"]["affinity"]["nodeAffinity"] == nodes
        assert ("podAntiAffinity" in template["spec"]["affinity"]) is (name in ("bridge", "server"))


def test_the_ingress_leads_to_the_service_and_messages_link_to_it():
    service = {"port": 443, "labels": {"team": "007"}, "annotations": {"internal": "true"}}
    rules, prices = [{"namespace": "ml"}], {"models": {"any": 2.5}}
    manifests = render(
        {
            "server": {"service": service, "prices": prices},
            "ingress": EVERYTHING["ingress"] | {"tlsSecret": "outer", "className": "nginx"},
            "notify": EVERYTHING["notify"] | {"rules": rules},
        }
    )
    ingress, server = (by_name(manifests, kind)["server"] for kind in ("Ingress", "Service"))
    ((path,),) = [rule["http"]["paths"] for rule in ingress["spec"]["rules"]]
    (port,) = server["spec"]["ports"]
    assert path["backend"]["service"] == {"name": server["metadata"]["name"], "port": {"name": port["name"]}}
    assert ingress["spec"]["tls"] == [{"hosts": ["schedlog.example.com"], "secretName": "outer"}]
    assert (port["port"], server["metadata"]["annotations"]) == (443, service["annotations"])
    assert server["metadata"]["labels"]["team"] == "007"
    notify = pod_templates(manifests)["notify"]
    assert "--page-url=https://schedlog.example.com/" in notify["spec"]["containers"][0]["args"]
    assert notify["metadata"]["annotations"]["checksum/rules"]
    assert yaml.safe_load(by_name(manifests, "ConfigMap")["notify"]["data"]["rules.yaml"]) == {"rules": rules}
    assert yaml.safe_load(by_name(manifests, "ConfigMap")["server"]["data"]["prices.yaml"]) == prices
    pod = pod_templates(manifests)["server"]
    assert pod["metadata"]["annotations"]["checksum/prices"]
    assert "--prices=/etc/schedlog/server/prices.yaml" in pod["spec"]["containers"][0]["args"]
    assert "/etc/schedlog/server" in [
        each["mountPath"] for each in pod["spec"]["containers"][0]["volumeMounts"]
    ]


def test_a_long_release_name_gives_valid_and_distinct_names():
    names = list(by_name(render(release="a" * 53), "Service"))
    assert len(names) == 5
    assert max(map(len, names)) <= 52


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"bridge": {"extraKinds": [{"kind": "Secret", "resource": "secrets"}]}}, "never recorded"),
        ({"bridge": {"extraKinds": [{"kind": "Namespace", "resource": "configmaps"}]}}, "never recorded"),
        ({"bridge": {"extraKinds": [{"kind": "Namespace", "resource": "*"}]}}, "resource"),
        ({"bridge": {"extraKinds": [{"kind": "v1/Service", "resource": "services"}]}}, "without a group"),
        ({"bridge": {"withoutKinds": ["events"]}}, "none of Event, Namespace"),
        ({"bridge": {"configMaps": ["*"]}}, "configMaps"),
        ({"bridge": {"namespace": ["ml"]}}, "namespace"),
        ({"archiver": {"keep": "90 days"}}, "keep"),
        ({"nats": {"storage": {"size": "20G"}}}, "size"),
        (external("nats://user:password@nats:4222"), "url"),
        (external("", caSecret="ca"), "need a url"),
        (external(userSecret="a", credsSecret="b"), "not both"),
        ({"server": {"kubeconfigSecret": "a"}}, "need server.auth"),
        ({"server": {"auth": "kubernetes", "authContexts": {"a": "b"}}}, "set server.kubeconfigSecret"),
        ({"ingress": {"enabled": True}}, "needs ingress.host"),
        ({"notify": {"enabled": True}}, "needs notify.webhookSecret"),
        ({"notify": {"enabled": True, "env": [{"name": "HTTPS_PROXY"}]}}, "needs notify.webhookSecret"),
        ({"notify": {"enabled": True, "rules": [{"webhook_env": "ML"}]}}, "ML: set it in notify.env"),
        ({"notify": {"rules": [{"namespaces": "ml"}]}}, "namespaces"),
        ({"backup": {"keep": 0}}, "keep"),
        ({"podLabels": {"app.kubernetes.io/name": "mine"}}, "the chart's own"),
    ],
)
def test_wrong_values_are_refused(values, complaint):
    result = helm("template", values=values)
    assert result.returncode != 0
    assert complaint in result.stderr
