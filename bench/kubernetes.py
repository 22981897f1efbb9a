#!/usr/bin/env python3
"""Times the creation of many ConfigMaps by Plumb and by its peers, on one throwaway cluster.

    bench/kubernetes.py PLUMB [--objects 500] [--rounds 5]

Each round runs every contestant once, in a namespace of its own, and checks that all objects exist.
"""

import argparse
import http.client
import json
import os
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from harness import tools
from report import print_table, spread
from servers import cluster

CONNECTIONS = 32

NODE_PROGRAM = """
const k8s = require("@pulumi/kubernetes");
for (let i = 0; i < %d; i++) {
    new k8s.core.v1.ConfigMap(`map-${i}`, { metadata: { name: `map-${i}` }, data: { index: `${i}` } });
}
"""
# With the SDK's own mocks in place of an engine, what is left is the program's own time.
NODE_ALONE = """
const mocks = { newResource: ({ name, inputs }) => ({ id: name, state: inputs }), call: ({ inputs }) => inputs };
require("@pulumi/pulumi").runtime.setMocks(mocks).then(() => require("./index.js"));
"""

Timed = Callable[[], object]


def run(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


class Contest:
    """Each method prepares one contestant in an empty folder, and returns the part that is timed."""

    def __init__(self, plumb: Path, count: int, cluster_folder: Path) -> None:
        self.plumb, self.cluster_folder = plumb, cluster_folder
        self.objects = {
            f"map-{i}": {
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"name": f"map-{i}"},
                "data": {"index": str(i)},
            }
            for i in range(count)
        }
        self.manifest = "\n---\n".join(map(json.dumps, self.objects.values()))

    def raw(self, _folder: Path, namespace: str) -> Timed:
        config = json.loads(run("kubectl", "config", "view", "--raw", "--output=json"))
        address = urlsplit(config["clusters"][0]["cluster"]["server"]).netloc
        headers = {
            "Authorization": f"Bearer {config['users'][0]['user']['token']}",
            "Content-Type": "application/apply-patch+yaml",
        }
        tls = ssl.create_default_context(cafile=self.cluster_folder / "ca.crt")

        def apply(share: int) -> None:
            connection = http.client.HTTPSConnection(address, context=tls)
            for name in list(self.objects)[share::CONNECTIONS]:
                path = f"/api/v1/namespaces/{namespace}/configmaps/{name}?fieldManager=raw"
                connection.request("PATCH", path, json.dumps(self.objects[name]), headers)
                connection.getresponse().read()

        return lambda: list(ThreadPoolExecutor(CONNECTIONS).map(apply, range(CONNECTIONS)))

    def kubectl(self, folder: Path, namespace: str) -> Timed:
        (folder / "all.yaml").write_text("---\n" + self.manifest)
        return lambda: run("kubectl", "apply", "--server-side", "-n", namespace, "-f", folder / "all.yaml")

    def helm(self, folder: Path, namespace: str) -> Timed:
        (folder / "templates").mkdir()
        (folder / "templates/all.yaml").write_text(self.manifest)
        (folder / "Chart.yaml").write_text("apiVersion: v2\nname: maps\nversion: 1.0.0\n")
        return lambda: run("helm", "install", "-n", namespace, "maps", folder)

    def plumb_yaml(self, folder: Path, namespace: str) -> Timed:
        resources = {
            name: {"type": "kubernetes:core/v1:ConfigMap", "properties": body}
            for name, body in self.objects.items()
        }
        return self.stack(folder, namespace, {"runtime": "yaml", "resources": resources})

    def plumb_node(self, folder: Path, namespace: str) -> Timed:
        self.write_node_program(folder)
        return self.stack(
            folder, namespace, {"runtime": {"name": "nodejs", "options": {"typescript": False}}}
        )

    def node_alone(self, folder: Path, _namespace: str) -> Timed:
        self.write_node_program(folder)
        return lambda: run("node", "--eval", NODE_ALONE, cwd=folder)

    def write_node_program(self, folder: Path) -> None:
        (folder / "index.js").write_text(NODE_PROGRAM % len(self.objects))
        (folder / "package.json").write_text('{"name": "maps"}')
        (folder / "node_modules").symlink_to(tools("kubernetes-sdk") / "node_modules")

    def stack(self, folder: Path, namespace: str, project: dict[str, object]) -> Timed:
        (folder / "Pulumi.yaml").write_text(json.dumps({"name": "maps", **project}))
        run(self.plumb, "stack", "init", namespace, cwd=folder)
        run(self.plumb, "config", "set", "kubernetes:namespace", namespace, cwd=folder)
        return lambda: run(self.plumb, "up", "--yes", "--skip-preview", cwd=folder)


def measure(contest: Contest, scratch: Path, rounds: int) -> dict[str, list[float]]:
    contestants = {
        f"raw requests, {CONNECTIONS} at a time": contest.raw,
        "`plumb up`, YAML program": contest.plumb_yaml,
        "`plumb up`, JavaScript program": contest.plumb_node,
        "that JavaScript program alone": contest.node_alone,
        "`kubectl apply --server-side`": contest.kubectl,
        "`helm install`": contest.helm,
    }
    times: dict[str, list[float]] = {label: [] for label in contestants}
    for number, (label, prepare) in enumerate(list(contestants.items()) * rounds):
        namespace = f"run-{number}"
        (scratch / namespace).mkdir()
        run("kubectl", "create", "namespace", namespace)
        timed = prepare(scratch / namespace, namespace)
        start = time.perf_counter()
        timed()
        times[label].append(time.perf_counter() - start)
        made = run("kubectl", "get", "configmaps", "-n", namespace, "--output=name").count("/map-")
        if made != (0 if prepare == contest.node_alone else len(contest.objects)):
            sys.exit(f"{label} made {made} objects")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("plumb", type=Path)
    parser.add_argument("--objects", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ.update(
            PATH=f"{tools('kubernetes') / 'bin'}{os.pathsep}{os.environ['PATH']}",
            PULUMI_HOME=f"{scratch}/home",
            PULUMI_BACKEND_URL=scratch.as_uri(),
            PULUMI_CONFIG_PASSPHRASE="benchmark",
            KUBECACHEDIR=f"{scratch}/cache",
        )
        with cluster() as env:
            os.environ.update(env)
            contest = Contest(arguments.plumb.resolve(), arguments.objects, Path(env["KUBECONFIG"]).parent)
            times = measure(contest, scratch, arguments.rounds)
    rows = ([label, spread(seconds)] for label, seconds in times.items())
    print_table(f"{arguments.objects} ConfigMaps", ["", "wall time, s"], rows)


if __name__ == "__main__":
    main()
