"""The servers that benchmarks start on loopback. Each gives the environment that leads to it."""

import itertools
import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness import CHECKOUT, tools
from latency import far_away

USER, PASSWORD = "benchmark", "benchmark-password"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for(url: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        with suppress(OSError), direct.open(url):
            return
        time.sleep(0.1)
    raise SystemExit(f"nothing answers at {url}")


@contextmanager
def cluster() -> Iterator[dict[str, str]]:
    """The playground's control plane. Its `ca.crt` lies beside its kubeconfig."""
    env = {**os.environ, "PATH": f"{tools('kubernetes') / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        command = [CHECKOUT / "playground/cluster.sh", Path(folder)]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env
        ) as script:
            kubeconfig = script.stdout.readline().strip() if script.stdout else ""
            if not kubeconfig:
                raise SystemExit("the cluster did not start")
            yield {"KUBECONFIG": kubeconfig}


@contextmanager
def moto() -> Iterator[dict[str, str]]:
    """A stand-in for AWS, which is also the proxy for whatever ignores its endpoint."""
    port = free_port()
    url, command = (
        f"http://127.0.0.1:{port}",
        [str(tools("moto") / "bin/moto_server"), "-H", "127.0.0.1", "-p", str(port)],
    )
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(f"{url}/moto-api/")
            yield {
                **dict.fromkeys(["AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY"], url),
                **dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "dummy"),
                "AWS_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
        finally:
            server.kill()


@contextmanager
def pulumi_cloud(journal: bool) -> Iterator[dict[str, str]]:
    """A new stand-in for Pulumi Cloud. It offers its journal, or takes whole checkpoints only."""
    command = [str(tools("python") / "bin/python"), "-B", str(CHECKOUT / "tests/service/serve.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        url = server.stdout.readline().strip() if server.stdout else ""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(f"{url}/control", json.dumps({"journal": journal, "verify": False}).encode()).close()
        yield {"PULUMI_BACKEND_URL": url, "PULUMI_API": url, "PULUMI_ACCESS_TOKEN": "token-of-ada"}
        with opener.open(f"{url}/control", b"{}") as answer:
            used = any(line.endswith("/journalentries") for line, _ in json.load(answer)["requests"])
        if journal and not used:
            raise SystemExit("an engine did not take the journal, so its times are those of checkpoints")


@contextmanager
def slow_s3() -> Iterator[Callable[[], Mapping[str, str]]]:
    """MinIO, as far away as a real S3. Gives a function that makes the environment for a new, empty backend."""
    with ExitStack() as stack:
        data, port = (
            Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="plumb-bench-"))),
            free_port(),
        )
        (data / "buckets/state").mkdir(parents=True)
        env = {
            "MINIO_ROOT_USER": USER,
            "MINIO_ROOT_PASSWORD": PASSWORD,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        serve = [
            str(tools("minio") / "bin/minio"),
            "server",
            "--quiet",
            "--address",
            f"127.0.0.1:{port}",
            "buckets",
        ]
        minio = subprocess.Popen(serve, cwd=data, env={**env, "HOME": str(data)}, stdout=subprocess.DEVNULL)
        stack.enter_context(minio)
        stack.callback(minio.kill)
        wait_for(f"http://127.0.0.1:{port}/minio/health/cluster")
        query = f"endpoint=127.0.0.1:{far_away(port)}&disableSSL=true&s3ForcePathStyle=true&region=us-east-1"
        numbers = itertools.count()
        yield lambda: {
            "PULUMI_BACKEND_URL": f"s3://state/run{next(numbers)}?{query}",
            "AWS_ACCESS_KEY_ID": USER,
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
