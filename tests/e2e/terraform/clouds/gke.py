"""A stand-in for GKE's REST API, in memory. Usage: gke.py PORT

It serves clusters and node pools under /v1/, and their instance groups under /compute/v1/. Of updates it has
only a cluster's labels. It assumes of GKE that a cluster's nodeConfig mirrors its first node pool, and is
absent without one. Name it as HTTPS_PROXY too: it refuses CONNECT, so the provider gives up its identity look-up.
"""

import re
import sys

from standin import Json, Reply, Request, record, server

VERSION = "1.33.0-gke.1"
NODE_DEFAULTS = {
    "machineType": "e2-medium",
    "diskSizeGb": 100,
    "diskType": "pd-balanced",
    "imageType": "COS_CONTAINERD",
    "serviceAccount": "default",
}
ROUTE = re.compile(
    r"/v1(?:beta1)?/projects/([^/]+)/locations/([^/]+)/clusters(?:/([^/:]+))?(/nodePools)?(?:/([^/:]+))?(?::(\w+))?"
)
DONE = Reply(200, {"name": "operation", "status": "DONE"})

clusters: dict[str, Json] = {}
"""By name. Each has its `nodePools` by name too."""


def error(status: int, message: str) -> Reply:
    return Reply(status, {"error": {"code": status, "message": message}})


def add_pool(project: str, cluster: Json, pool: Json) -> Reply:
    if pool["name"] in cluster["nodePools"]:
        return error(409, f"already exists: {pool['name']}")
    # Like any proto3 JSON service, it leaves out false and empty values.
    config = {key: value for key, value in pool.get("config", {}).items() if value}
    group = f"projects/{project}/zones/{cluster['location']}/instanceGroupManagers/gke-{cluster['name']}-{pool['name']}"
    cluster["nodePools"][pool["name"]] = {
        "version": VERSION,
        "locations": cluster["locations"],
        **pool,
        "status": "RUNNING",
        "management": pool.get("management") or {"autoRepair": True, "autoUpgrade": True},
        "config": {**NODE_DEFAULTS, **config},
        "instanceGroupUrls": [f"https://compute.invalid/compute/v1/{group}"],
    }
    record(f"create {pool['name']}")
    return DONE


def add_cluster(project: str, zone: str, spec: Json) -> Reply:
    if spec["name"] in clusters:
        return error(409, f"already exists: {spec['name']}")
    first = {
        "name": "default-pool",
        "config": spec.pop("nodeConfig", {}),
        "initialNodeCount": spec.get("initialNodeCount", 1),
    }
    network = {**spec.get("networkConfig", {}), "network": f"projects/{project}/global/networks/default"}
    clusters[spec["name"]] = {
        "legacyAbac": {},
        "shieldedNodes": {"enabled": True},
        **spec,
        "status": "RUNNING",
        "location": zone,
        "locations": [zone],
        "endpoint": "127.0.0.1",
        "currentMasterVersion": VERSION,
        "currentNodeVersion": VERSION,
        "networkConfig": network,
        "masterAuth": {"clusterCaCertificate": "bW9jaw=="},
        "nodePools": {},
    }
    record(f"create {spec['name']}")
    for pool in spec.get("nodePools") or [first]:
        add_pool(project, clusters[spec["name"]], pool)
    return DONE


def show(cluster: Json) -> Json:
    pools = list(cluster["nodePools"].values())
    return {**cluster, "nodePools": pools, **({"nodeConfig": pools[0]["config"]} if pools else {})}


def instance_groups(name: str) -> Reply:
    groups = [
        {
            "name": url.rsplit("/", 1)[1],
            "selfLink": url,
            "targetSize": pool.get("initialNodeCount", 0),
            "instanceGroup": url.replace("instanceGroupManagers", "instanceGroups"),
        }
        for cluster in clusters.values()
        for pool in cluster["nodePools"].values()
        for url in pool["instanceGroupUrls"]
    ]
    if not name:
        return Reply(200, {"items": groups})
    return next((Reply(200, group) for group in groups if group["name"] == name), error(404, name))


def manage(request: Request, route: re.Match[str]) -> Reply:
    project, zone, name, in_pools, pool, action = route.groups()
    if request.method == "POST" and not name:
        return add_cluster(project, zone, request.body["cluster"])
    if name not in clusters or (pool and pool not in clusters[name]["nodePools"]):
        return error(404, f"not found: {request.path}")
    cluster = clusters[name]
    pools = cluster["nodePools"]
    match request.method, action:
        case "GET", None:
            return Reply(
                200,
                pools[pool] if pool else {"nodePools": list(pools.values())} if in_pools else show(cluster),
            )
        case "DELETE", None:
            record(f"delete {(pools.pop(pool) if pool else clusters.pop(name))['name']}")
            return DONE
        case "POST", None if in_pools and not pool:
            return add_pool(project, cluster, request.body["nodePool"])
        case "POST", "setResourceLabels":
            cluster["resourceLabels"] = request.body["resourceLabels"]
            record(f"label {name}")
            return DONE
    return unserved(request)


def unserved(request: Request) -> Reply:
    return error(400, f"the stand-in does not serve {request.method} {request.path}")


def answer(request: Request) -> Reply:
    if "/operations/" in request.path:
        return DONE
    if group := re.search(r"/instanceGroupManagers/?([^/]*)$", request.path):
        return instance_groups(group[1])
    route = ROUTE.fullmatch(request.path)
    return manage(request, route) if route else unserved(request)


if __name__ == "__main__":
    server(int(sys.argv[1]), answer).serve_forever()
