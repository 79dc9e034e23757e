"""The two ways to run Apache Kafka's Java classes: in its image, or from its jars."""

import functools
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

KAFKA_VERSION = "4.2.2"  # Later ones can lose part of a transaction: see docs/guarantees.md.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "banditstream"
JARS = CACHE / f"kafka-{KAFKA_VERSION}"
JAVA = [
    "java",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",  # A tenth of a broker's start.
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]


class NoKafka(Exception):
    """This machine cannot run a real broker. The message says why."""


class LocalJava:
    """A class from Apache's jars, run by this machine's Java."""

    def __init__(self, arguments: list[str], log: Path) -> None:
        with log.open("ab") as output:
            self._java = subprocess.Popen(
                [*JAVA, "-cp", f"{JARS}/*", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        # However this process ends, even by SIGKILL, the pipe closes and `read` fails.
        self._reaper = subprocess.Popen(
            ["sh", "-c", f"read -r ended || kill -9 {self._java.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def running(self) -> bool:
        if self._java.poll() is not None and self._reaper.returncode is None:
            self._reaper.communicate(b"\n")
        return self._java.returncode is None

    def send(self, number: signal.Signals) -> None:
        self._java.send_signal(number)


class ContainedJava:
    """A class from Apache's image, run in a container that is already up."""

    def __init__(self, container, arguments: list[str], log: Path) -> None:
        self._container = container
        self._pid_file = shlex.quote(str(log.with_suffix(".pid")))
        java = shlex.join([*JAVA, "-cp", "/opt/kafka/libs/*", *arguments])
        script = f"echo $$ > {self._pid_file}; exec {java} >> {shlex.quote(str(log))} 2>&1"
        self._exec = threading.Thread(
            target=container.exec, args=(["sh", "-c", script],), daemon=True
        )
        self._exec.start()

    def running(self) -> bool:
        return self._exec.is_alive()

    def send(self, number: signal.Signals) -> None:
        name = number.name.removeprefix("SIG")
        self._container.exec(["sh", "-c", f"kill -s {name} $(cat {self._pid_file})"])


@contextmanager
def from_jars(directory: Path, ports: list[int]) -> Iterator[tuple]:
    """Yield what starts a Java class, and the address for its listeners to bind."""
    yield LocalJava, "127.0.0.1"


@contextmanager
def in_container(directory: Path, ports: list[int]) -> Iterator[tuple]:
    """Like `from_jars`. Testcontainers' reaper removes the container if this process dies.

    All of a cluster's brokers share one container and each port is published under its own number,
    so 127.0.0.1:PORT names the same broker inside and outside.
    """
    from testcontainers.core.container import DockerContainer

    container = DockerContainer(f"apache/kafka:{KAFKA_VERSION}")
    container.with_command(["tail", "-f", "/dev/null"])
    container.with_kwargs(user=f"{os.getuid()}:{os.getgid()}", init=True)
    container.with_volume_mapping(str(directory), str(directory), "rw")
    # `with_bind_ports` takes no address, and would publish on all of them.
    container.ports.update({f"{port}/tcp": ("127.0.0.1", port) for port in ports})
    with container:
        yield functools.partial(ContainedJava, container), "0.0.0.0"


def choose_runtime():
    """`in_container` or `from_jars`. TEST_KAFKA=docker, jars or none overrides the choice."""
    choice = os.environ.get("TEST_KAFKA") or ("docker" if _docker_runs() else "jars")
    if choice == "docker":
        return in_container
    if choice != "jars":
        raise NoKafka(f"TEST_KAFKA is {choice}")
    if problem := _prepare_jars():
        raise NoKafka(f"no Docker engine is in use, and {problem}")
    return from_jars


@functools.cache
def _docker_runs() -> bool:
    if not (os.environ.get("DOCKER_HOST") or Path("/var/run/docker.sock").exists()):
        return False
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except docker.errors.DockerException, OSError:
        return False


@functools.cache
def _prepare_jars() -> str | None:
    """Fetch the jars unless they are cached. Return what stands in the way, if anything."""
    if not shutil.which("java"):
        return "Java is not installed"
    banner = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    if not version or int(version[1]) < 25:
        return "Java is older than 25"
    if JARS.is_dir():
        return None
    if not shutil.which("mvn"):
        return "Maven, which fetches Kafka's jars, is not installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        pom = shutil.copy(Path(__file__).with_name("kafka-pom.xml"), scratch)
        fetched = Path(scratch, "jars")
        options = [f"-Dkafka.version={KAFKA_VERSION}", f"-DoutputDirectory={fetched}"]
        maven = subprocess.run(
            ["mvn", "-B", "-q", "-f", pom, *options, "dependency:copy-dependencies"],
            capture_output=True,
            text=True,
        )
        if maven.returncode:
            return f"Maven could not fetch Kafka's jars: {maven.stdout.strip()[:300]}"
        if not JARS.is_dir():  # Another test run may have been quicker.
            fetched.rename(JARS)
    return None
