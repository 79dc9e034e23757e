"""Carries out the Dockerfile's own instructions in a scratch directory, then starts the result.

It installs every dependency anew, so `deploy/check` runs it and `make test` does not.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import yaml

from tests.support.brokers import free_port
from tests.support.workers import eventually

ROOT = Path(__file__).parents[2]
AS_ROOT = os.geteuid() == 0
TOKEN = "rehearsal"

pytestmark = pytest.mark.timeout(1800)


class Image:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.last: dict[str, str] = {}  # Each instruction's latest argument.
        (root / "bin").mkdir()
        (root / "bin/python").symlink_to(Path(sys.executable).resolve())
        text = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", " ")
        for instruction, argument in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
            self.last[instruction] = self.relocate(argument)
            self._carry_out(instruction, self.last[instruction])

    def relocate(self, text: str) -> str:
        return re.sub(r"(?<![\w.])(?=/(app|data|source|tmp)\b)", str(self.root), text)

    def _carry_out(self, instruction: str, argument: str) -> None:
        if instruction == "FROM":
            path = f"{self.root}/bin:{os.environ['PATH']}"
            self.env = os.environ | {"PATH": path, "TMPDIR": f"{self.root}/tmp"}
            shutil.rmtree(self.root / "source", ignore_errors=True)
            self.empty_tmp()
        elif instruction == "WORKDIR":
            Path(argument).mkdir(exist_ok=True)
        elif instruction == "ENV":
            pairs = shlex.split(argument.replace("$PATH", self.env["PATH"]))
            self.env |= dict(pair.split("=", 1) for pair in pairs)
        elif instruction == "RUN":
            subprocess.run(argument, shell=True, check=True, cwd=self.last["WORKDIR"], env=self.env)
        elif instruction == "COPY":
            self._copy(*argument.split())

    def _copy(self, *words: str) -> None:
        target = Path(self.last["WORKDIR"], words[-1])
        if words[0].startswith("--from"):  # Both stages share this directory.
            if AS_ROOT and (owner := re.search(r"--chown=(\d+):(\d+)", " ".join(words))):
                os.chown(target, *map(int, owner.groups()))
            return
        for source in words[:-1]:
            assert f"!{source}" in (ROOT / ".dockerignore").read_text().split()
            if (ROOT / source).is_dir():
                shutil.copytree(ROOT / source, target, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(ROOT / source, target)

    def empty_tmp(self) -> None:
        shutil.rmtree(self.root / "tmp", ignore_errors=True)
        (self.root / "tmp").mkdir()
        (self.root / "tmp").chmod(0o1777)

    @contextmanager
    def run(self, command: list[str] | None = None, **variables: str):
        """Start the entry point. Under root it runs as the image's user, who cannot write /app."""
        user, group = map(int, self.last["USER"].split(":"))
        with subprocess.Popen(
            json.loads(self.last["ENTRYPOINT"]) + (command or json.loads(self.last["CMD"])),
            cwd=self.last["WORKDIR"],
            env=self.env | {"BANDITSTREAM_HOST": "127.0.0.1", "HOME": "/"} | variables,
            **({"user": user, "group": group, "extra_groups": []} if AS_ROOT else {}),
        ) as process:
            try:
                yield process
            finally:
                process.kill()


@pytest.fixture(scope="module")
def image():
    with TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        yield Image(Path(scratch))


def fetch(port: int, path: str) -> str:
    headers = {"Authorization": f"Bearer {TOKEN}"}
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
    with suppress(OSError), urllib.request.urlopen(request, timeout=10) as response:
        return response.read().decode() or "ok"
    return ""


def test_the_offline_libraries_are_left_out(image):
    installed = {path.name for path in image.root.glob("app/lib/*/site-packages/*")}
    assert "banditstream" in installed
    assert not installed & {"polars", "matplotlib", "sklearn"}


@pytest.fixture
def port(image, kafka):
    """That of a ready worker in a new container."""
    image.empty_tmp()
    port = free_port()
    given = {"BANDITSTREAM_BROKERS": kafka, "BANDITSTREAM_TOKEN": TOKEN}
    with image.run(**given, BANDITSTREAM_PORT=str(port)) as worker:
        eventually(lambda: worker.poll() is not None or fetch(port, "/readyz"), "the worker")
        assert worker.poll() is None
        yield port
        worker.terminate()
        assert worker.wait() == 0


def test_a_worker_starts_without_compiling(image, port):
    built, used = (
        {path.name: path.read_bytes() for path in (image.root / cache).rglob("*.nbi")}
        for cache in ("app/kernels", "tmp/numba")
    )
    assert built
    assert [name for name in used if used[name] != built.get(name)] == []


def test_a_worker_exposes_every_metric_in_the_alerts(port):
    alerts = (ROOT / "deploy/prometheus/alerts.yml").read_text()
    metric = r"banditstream_\w+"
    assert set(re.findall(metric, alerts)) <= set(re.findall(metric, fetch(port, "/metrics")))


def test_the_compose_files_traffic_reaches_a_worker(image, port, kafka):
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    command = [word.replace("kafka:19092", kafka) for word in services["traffic"]["command"]]
    clicks = re.compile(r'banditstream_events_total\{type="click"\} [1-9]')
    with image.run(command) as traffic:
        eventually(lambda: traffic.poll() is not None or clicks.search(fetch(port, "/metrics")))
        assert traffic.poll() is None
