"""Where each kind is served, and minimal CRDs: upstream's names and scopes, with schemas that keep anything."""

from typing import NamedTuple

from schedlog.events import kinds


class Resource(NamedTuple):
    plural: str
    namespaced: bool = True
    versions: tuple[str, ...] = ("v1",)  # The first is stored and preferred.


DEFINITION = "apiextensions.k8s.io/CustomResourceDefinition"
KUEUE = ("v1beta2", "v1beta1")
CRDS = {
    kinds.JOB: Resource("jobs", True, ("v1alpha1",)),
    kinds.PODGROUP: Resource("podgroups", True, ("v1beta1",)),
    kinds.QUEUE: Resource("queues", False, ("v1beta1",)),
    kinds.COMMAND: Resource("commands", True, ("v1alpha1",)),
    kinds.WORKLOAD: Resource("workloads", True, KUEUE),
    kinds.LOCAL_QUEUE: Resource("localqueues", True, KUEUE),
    kinds.CLUSTER_QUEUE: Resource("clusterqueues", False, KUEUE),
    kinds.FLAVOR: Resource("resourceflavors", False, KUEUE),
    kinds.APPLICATION: Resource("applications", True, ("v1alpha1",)),
}
RESOURCES = CRDS | {
    kinds.POD: Resource("pods"),
    kinds.NODE: Resource("nodes", False),
    kinds.QUOTA: Resource("resourcequotas"),
    kinds.EVENT: Resource("events"),
    kinds.BATCH_JOB: Resource("jobs"),
    "ServiceAccount": Resource("serviceaccounts"),
    "apps/Deployment": Resource("deployments"),
    "rbac.authorization.k8s.io/ClusterRole": Resource("clusterroles", False),
    DEFINITION: Resource("customresourcedefinitions", False),
}


def definition(kind):
    group, name = kind.split("/")
    resource = CRDS[kind]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{resource.plural}.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": name, "plural": resource.plural},
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": version == resource.versions[0],
                    "subresources": {"status": {}},
                    "schema": {
                        "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
                    },
                }
                for version in resource.versions
            ],
        },
    }
