"""Engines, throw-away projects for them, and the measurement of one command."""

import os
import re
import select
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
LAB = CHECKOUT / "tests" / "lab"
MEMORY_POLL_SECONDS = 0.01


@cache
def tools(name: str) -> Path:
    """The folder of a tool set of tests/tools, which is installed first if need be."""
    return Path(
        subprocess.check_output([sys.executable, CHECKOUT / "scripts/tools.py", name], text=True).strip()
    )


@dataclass(frozen=True)
class Engine:
    label: str
    binary: Path
    is_pulumi: bool = False
    env: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def pulumi(binary: Path) -> "Engine":
        with tempfile.TemporaryDirectory() as home:
            quiet = {"PULUMI_HOME": home, "PULUMI_SKIP_UPDATE_CHECK": "true"}
            version = subprocess.check_output([binary, "version"], text=True, env=quiet)
        return Engine(f"Pulumi {version.strip().removeprefix('v')}", binary, is_pulumi=True)

    def without_checkpoints(self) -> "Engine":
        env = {"PULUMI_EXPERIMENTAL": "true", "PULUMI_SKIP_CHECKPOINTS": "true"}
        return Engine(f"{self.label}, checkpoints off", self.binary, is_pulumi=True, env=env)

    def without_patches(self) -> "Engine":
        return replace(self, label=f"{self.label}, patches off", env={"PLUMB_NO_SDK_PATCHES": "true"})

    def can_run(self, runtime: str) -> bool:
        return not self.is_pulumi or self.binary.with_name(f"pulumi-language-{runtime}").exists()


@dataclass(frozen=True)
class Plan:
    """What a case is asked to measure."""

    plumb: Engine
    peers: list[Engine]
    size: int
    samples: int
    peer_samples: int
    shapes: list[str]

    @property
    def pulumi(self) -> Engine:
        return self.peers[0]

    def turns(self) -> list[Engine]:
        """Engines take turns, so that a slow spell of the machine falls on all."""
        rounds = range(max(self.samples, self.peer_samples))
        wanted = [(self.plumb, self.samples), *((peer, self.peer_samples) for peer in self.peers)]
        return [engine for turn in rounds for engine, samples in wanted if turn < samples]


@dataclass(frozen=True)
class Sample:
    """`cpu` and `megabytes` are those of one process alone, without its children."""

    wall: float
    cpu: float
    megabytes: float


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(command: Sequence[str | Path], folder: Path, env: Mapping[str, str]) -> Sample:
    """Runs a command, which must succeed."""
    with tempfile.TemporaryFile() as log:
        began, kilobytes = time.monotonic(), 0
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        ended = os.pidfd_open(process.pid)
        # The peak is gone once the process ends, and its times once it is reaped.
        while not select.select([ended], [], [], MEMORY_POLL_SECONDS)[0]:
            if peak := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                kilobytes = int(peak[1])
        sample = Sample(time.monotonic() - began, cpu_seconds(process.pid), kilobytes / 1024)
        os.close(ended)
        if process.wait() != 0:
            log.seek(0)
            sys.exit(
                f"{shlex.join(map(str, command))} failed:\n{log.read()[-2000:].decode(errors='replace')}"
            )
        return sample


class Project:
    """A project named `app`, with a home of its own and the provider of provider.py."""

    def __init__(self, root: Path, engine: Engine, env: Mapping[str, str]) -> None:
        self.engine, self.folder, self.provider = engine, root / "app", root / "bin" / "pulumi-resource-lab"
        for name in ("app", "backend", "bin", "home", "tmp"):
            (root / name).mkdir()
        python = tools("python") / "bin" / "python"
        start = shlex.join([str(python), str(CHECKOUT / "bench/provider.py")])
        self.provider.write_text(f'#!/bin/sh\nexec {start} "$@"\n')
        self.provider.chmod(0o755)
        shutil.copy(LAB / "prelude.py", self.folder / "lab.py")
        hosts = [engine.binary.parent] if engine.is_pulumi else []
        self.env = {
            "PATH": os.pathsep.join(map(str, [root / "bin", python.parent, *hosts, os.environ["PATH"]])),
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "PULUMI_BACKEND_URL": (root / "backend").as_uri(),
            "PULUMI_CONFIG_PASSPHRASE": "correct horse",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "CHECKPOINT_DISABLE": "1",
            "NO_COLOR": "1",
            **engine.env,
            **env,
        }

    def write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def link_packages(self, tool_set: str) -> None:
        (self.folder / "node_modules").symlink_to(tools(tool_set) / "node_modules")

    def run(self, arguments: str) -> Sample:
        return measure([self.engine.binary, *arguments.split()], self.folder, self.env)

    def expect(self, type_token: str, count: int) -> None:
        """Stops the benchmark unless the state holds that many resources of the type."""
        command: list[str | Path] = [self.engine.binary, "stack", "export"]
        state = subprocess.check_output(command, cwd=self.folder, env=self.env)
        found = len(re.findall(rb'"type": ?"%b"' % re.escape(type_token).encode(), state))
        if found != count:
            sys.exit(f"{self.engine.label} left {found} of {type_token}, not {count}")


@contextmanager
def project(
    engine: Engine,
    files: Mapping[str, str],
    env: Mapping[str, str] | None = None,
    start: str = "stack init dev",
) -> Iterator[Project]:
    """A project with these files, in which `start` has been run. It lies under $TMPDIR, which should be on a real disk."""
    with tempfile.TemporaryDirectory(prefix="plumb-bench-") as root:
        made = Project(Path(root), engine, env or {})
        made.write(files)
        made.run(start)
        yield made
