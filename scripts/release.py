#!/usr/bin/env python3
"""Builds the release: for each platform a tarball, a wheel and an npm package, and then their checksums.

With no --binary, it first builds this machine's. A Linux binary is linked against glibc 2.17, so that it runs on
any distribution that has glibc. Nothing is published. `scripts/check-packages FOLDER` installs and runs the result.
"""

import argparse
import base64
import gzip
import hashlib
import io
import json
import os
import platform
import re
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MANIFEST = tomllib.loads((ROOT / "Cargo.toml").read_text())
NAME: str = MANIFEST["package"]["name"]
SUMMARY: str = MANIFEST["package"]["description"]
VERSION: str = MANIFEST["workspace"]["package"]["version"]
LICENCE: str = MANIFEST["workspace"]["package"]["license"]
LAUNCHERS = ROOT / "scripts" / "packaging"
OLDEST_GLIBC = "2.17"

# An archive's contents by path. What starts as a program does is made executable.
Files = dict[str, bytes]

ELF, MACH_O, PE = b"\x7fELF", b"\xcf\xfa\xed\xfe", b"MZ"


@dataclass(frozen=True)
class Binary:
    contents: bytes
    system: str  # These two as npm names them.
    cpu: str
    wheel_tag: str

    @staticmethod
    def read(path: Path) -> "Binary":
        """Takes the platform from the file itself, so that no package promises more than it holds."""
        contents = path.read_bytes()
        if contents.startswith(ELF) and contents[18:19] in (b"\x3e", b"\xb7"):
            cpu, machine = ("x64", "x86_64") if contents[18] == 0x3E else ("arm64", "aarch64")
            glibc = max([17, *map(int, re.findall(rb"\0GLIBC_2\.(\d+)", contents))])
            return Binary(contents, "linux", cpu, f"manylinux_2_{glibc}_{machine}")
        if contents.startswith(MACH_O) and contents[4:5] in (b"\x07", b"\x0c"):
            cpu, machine = ("x64", "x86_64") if contents[4] == 0x07 else ("arm64", "arm64")
            return Binary(contents, "darwin", cpu, f"macosx_11_0_{machine}")
        header = int.from_bytes(contents[0x3C:0x40], "little")
        if contents.startswith(PE) and contents.startswith(b"PE\0\0\x64\x86", header):
            return Binary(contents, "win32", "x64", "win_amd64")
        sys.exit(f"{path} is not a program for Linux, macOS or Windows on a processor that Plumb is made for")

    @property
    def file_name(self) -> str:
        return "plumb.exe" if self.system == "win32" else "plumb"

    @property
    def package(self) -> str:
        return f"{NAME}-{self.system}-{self.cpu}"


def build() -> Path:
    # Nobody who installs a package waits for the compiler, so it may take its time.
    profiles = ["release", *(f"release.package.{name}" for name in MANIFEST["profile"]["release"]["package"])]
    options = ["--release", "--locked", "--target-dir", str(ROOT / "target")]
    options += [f"--config=profile.{profile}.opt-level=3" for profile in profiles]
    if sys.platform != "linux":
        subprocess.run(["cargo", "build", *options], cwd=ROOT, check=True)
        return ROOT / "target" / "release" / ("plumb.exe" if sys.platform == "win32" else "plumb")
    target = f"{platform.machine()}-unknown-linux-gnu"
    tools = subprocess.check_output([sys.executable, ROOT / "scripts" / "tools.py", "release"], text=True)
    path = f"{tools.strip()}/bin:{os.environ['PATH']}"
    command = ["cargo", "zigbuild", *options, "--target", f"{target}.{OLDEST_GLIBC}"]
    subprocess.run(command, cwd=ROOT, check=True, env={**os.environ, "PATH": path})
    return ROOT / "target" / target / "release" / "plumb"


def licences() -> Files:
    """Ours, and those of the crates that it is built from, each text once."""
    command = ["cargo", "metadata", "--locked", "--format-version=1"]
    crates = json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)
    users: dict[bytes, list[str]] = {}
    for crate in (crate for crate in crates["packages"] if crate["source"]):
        beside = sorted(Path(crate["manifest_path"]).parent.iterdir())
        files = [path for path in beside if re.match("(?i)licen[cs]e|copying|notice", path.name)]
        texts = [path.read_bytes() for path in files if path.is_file()]
        for text in texts or [f"Licensed under {crate['license']}.\n".encode()]:
            users.setdefault(text, []).append(f"{crate['name']} {crate['version']}")
    sections = (f"==== {', '.join(names)}\n\n".encode() + text for text, names in users.items())
    return {"LICENSE": (ROOT / "LICENSE").read_bytes(), "THIRD-PARTY-LICENSES": b"\n".join(sections)}


def mode(contents: bytes) -> int:
    return 0o755 if contents.startswith((ELF, MACH_O, PE, b"#!")) else 0o644


def tarball(folder: str, files: Files) -> bytes:
    """It holds no time or owner, so the same files give the same bytes."""
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w") as archive:
        for path, contents in files.items():
            entry = tarfile.TarInfo(f"{folder}/{path}")
            entry.size, entry.mode, entry.mtime = len(contents), mode(contents), 499162500
            archive.addfile(entry, io.BytesIO(contents))
    return gzip.compress(plain.getvalue(), compresslevel=6, mtime=0)


def wheel(binary: Binary, notices: Files) -> Files:
    stem, tag = f"{NAME.replace('-', '_')}-{VERSION}", f"py3-none-{binary.wheel_tag}"
    info = f"{stem}.dist-info"
    metadata = f"Metadata-Version: 2.4\nName: {NAME}\nVersion: {VERSION}\nSummary: {SUMMARY}\n"
    metadata += f"License-Expression: {LICENCE}\n" + "".join(f"License-File: {name}\n" for name in notices)
    # The installer puts its own interpreter in the first line. Windows runs no script by a bare name.
    script = b"#!python\n" + (LAUNCHERS / "run_plumb.py").read_bytes()
    alias, program = ("pulumi.exe", binary.contents) if binary.system == "win32" else ("pulumi", script)
    files = {
        f"{stem}.data/scripts/{binary.file_name}": binary.contents,
        f"{stem}.data/scripts/{alias}": program,
        **{f"{info}/licenses/{name}": text for name, text in notices.items()},
        f"{info}/METADATA": metadata.encode(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
    }
    record = ""
    for path, contents in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).decode().rstrip("=")
        record += f"{path},sha256={digest},{len(contents)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, contents in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100000 | mode(contents)) << 16
            archive.writestr(entry, contents, zipfile.ZIP_DEFLATED)
    return {f"{stem}-{tag}.whl": packed.getvalue()}


def npm_package(name: str, files: Files, **fields: object) -> Files:
    manifest = {"name": name, "version": VERSION, "description": SUMMARY, "license": LICENCE, **fields}
    files = {"package.json": json.dumps(manifest, indent=2).encode(), **files}
    return {f"{name}-{VERSION}.tgz": tarball("package", files)}


def packages(binaries: list[Binary]) -> Files:
    notices, made = licences(), Files()
    for binary in binaries:
        files = {binary.file_name: binary.contents, **notices}
        stem = f"plumb-{VERSION}-{binary.system}-{binary.cpu}"
        made |= {f"{stem}.tar.gz": tarball(stem, files), **wheel(binary, notices)}
        made |= npm_package(binary.package, files, os=[binary.system], cpu=[binary.cpu], preferUnplugged=True)
    commands = {name: f"{name}.cjs" for name in ("plumb", "pulumi")}
    launchers = {"launch.cjs": (LAUNCHERS / "launch.cjs").read_bytes(), "LICENSE": notices["LICENSE"]}
    for name, file in commands.items():
        launchers[file] = f'#!/usr/bin/env node\nrequire("./launch.cjs")("{name}");\n'.encode()
    platforms = {binary.package: VERSION for binary in binaries}
    return made | npm_package(NAME, launchers, bin=commands, optionalDependencies=platforms)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, nargs="+", help="package these, one for each platform")
    parser.add_argument("--out", type=Path, default=ROOT / "target" / "dist", help="default: target/dist")
    arguments = parser.parse_args()
    binaries = [Binary.read(path) for path in arguments.binary or [build()]]
    if len({binary.package for binary in binaries}) < len(binaries):
        sys.exit("two of the binaries are for the same platform")
    made = packages(binaries)
    sums = (f"{hashlib.sha256(contents).hexdigest()}  {name}\n" for name, contents in sorted(made.items()))
    made["SHA256SUMS"] = "".join(sums).encode()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name, contents in made.items():
        (arguments.out / name).write_bytes(contents)
        print(arguments.out / name)


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
