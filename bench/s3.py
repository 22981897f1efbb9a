"""MinIO on loopback, behind a proxy that makes it as far away as a real S3."""

import itertools
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness import CHECKOUT, tools

LATENCY_MS = 50
USER, PASSWORD = "benchmark", "benchmark-password"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until_ready(port: int) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/minio/health/cluster"):
            return
        time.sleep(0.1)
    raise SystemExit("MinIO did not start")


@contextmanager
def slow_s3() -> Iterator[Callable[[], Mapping[str, str]]]:
    """Gives a function that makes the environment for a new, empty backend."""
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
        wait_until_ready(port)
        # The proxy prints its port, and ends when its input closes.
        delay = f"cargo run --quiet -p plumb-teststores --bin latency-proxy -- {port} {LATENCY_MS}".split()
        proxy = stack.enter_context(
            subprocess.Popen(delay, cwd=CHECKOUT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        assert proxy.stdout
        query = f"endpoint=127.0.0.1:{int(proxy.stdout.readline())}&disableSSL=true&s3ForcePathStyle=true&region=us-east-1"
        numbers = itertools.count()
        yield lambda: {
            "PULUMI_BACKEND_URL": f"s3://state/run{next(numbers)}?{query}",
            "AWS_ACCESS_KEY_ID": USER,
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
