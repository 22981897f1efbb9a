"""The creation of many ConfigMaps by Plumb and by its peers, on one throwaway cluster."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import Engine, Plan, Sample, measure, project, tools
from report import Results
from servers import cluster

JAVASCRIPT = """
const k8s = require("@pulumi/kubernetes");
for (let i = 0; i < %d; i++) {
    new k8s.core.v1.ConfigMap(`map-${i}`, { metadata: { name: `map-${i}` }, data: { index: `${i}` } });
}
"""


class Contest:
    """Each contestant makes the objects in the namespace that it is given."""

    def __init__(self, count: int, env: dict[str, str], folder: Path) -> None:
        self.cluster, self.folder = env, folder
        self.env = {
            **env,
            "PATH": f"{tools('kubernetes') / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
        }
        self.objects = {
            f"map-{i}": {
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"name": f"map-{i}"},
                "data": {"index": str(i)},
            }
            for i in range(count)
        }
        (folder / "chart/templates").mkdir(parents=True)
        (folder / "chart/Chart.yaml").write_text("apiVersion: v2\nname: maps\nversion: 1.0.0\n")
        manifest = "".join(f"---\n{json.dumps(body)}\n" for body in self.objects.values())
        (folder / "chart/templates/all.yaml").write_text(manifest)

    def tool(self, command: str, namespace: str) -> Sample:
        return measure([*command.split(), "--namespace", namespace], self.folder, self.env)

    def yaml(self, plumb: Engine, namespace: str) -> Sample:
        kind = "kubernetes:core/v1:ConfigMap"
        resources = {name: {"type": kind, "properties": body} for name, body in self.objects.items()}
        return self.up(plumb, namespace, {"runtime": "yaml", "resources": resources}, {})

    def javascript(self, plumb: Engine, namespace: str) -> Sample:
        files = {"index.js": JAVASCRIPT % len(self.objects), "package.json": '{"name": "app"}'}
        return self.up(
            plumb, namespace, {"runtime": {"name": "nodejs", "options": {"typescript": False}}}, files
        )

    def up(self, plumb: Engine, namespace: str, settings: dict[str, object], files: dict[str, str]) -> Sample:
        with project(
            plumb, {"Pulumi.yaml": json.dumps({"name": "app", **settings}), **files}, self.cluster
        ) as app:
            app.link_packages("kubernetes-sdk")
            app.run(f"config set kubernetes:namespace {namespace}")
            return app.run("up --yes --skip-preview")

    def kubectl(self, arguments: str) -> str:
        return subprocess.check_output(["kubectl", *arguments.split()], env=self.env, text=True)


def configmaps(plan: Plan, results: Results) -> None:
    with tempfile.TemporaryDirectory(prefix="plumb-bench-") as folder, cluster() as env:
        contest = Contest(plan.size, env, Path(folder))
        contestants: dict[str, Callable[[str], Sample]] = {
            "`kubectl apply --server-side`": partial(
                contest.tool, "kubectl apply --server-side -f chart/templates"
            ),
            "Plumb, JavaScript": partial(contest.javascript, plan.plumb),
            "The same, patches off": partial(contest.javascript, plan.plumb.without_patches()),
            "Plumb, YAML": partial(contest.yaml, plan.plumb),
            "`helm install`": partial(contest.tool, "helm install maps ./chart"),
        }
        for number, (label, create) in enumerate(list(contestants.items()) * plan.samples):
            contest.kubectl(f"create namespace run-{number}")
            sample = create(f"run-{number}")
            made = contest.kubectl(f"get configmaps --namespace run-{number} --output=name").count("/map-")
            if made != plan.size:
                raise SystemExit(f"{label} made {made} objects")
            results.add("Create", label, sample)
