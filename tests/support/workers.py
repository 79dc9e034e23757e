"""Real workers as subprocesses, with plain clients around them."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

from confluent_kafka import Producer

from banditstream.kafka.clients import client_config, connect, look_up
from banditstream.kafka.reading import LogReader
from banditstream.kafka.topics import Topics, ensure_topics, log_ends
from banditstream.settings import Settings
from banditstream.status import StatusReader
from tests.support.brokers import free_port

COMMAND = [sys.executable, "-m", "banditstream"]


def eventually(probe: Callable, what: str = "the condition", seconds: float = 120, pause=0.05):
    """The probe's first true value. The limit only ends a hang."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return value


def flags(settings: dict) -> list[str]:
    spelled = {k: ",".join(v) if isinstance(v, list) else v for k, v in settings.items()}
    return [f"--{name.replace('_', '-')}={value}" for name, value in spelled.items()]


class Worker:
    def __init__(self, settings: dict, directory: Path, command=COMMAND, environment=None) -> None:
        self.directory, self.port = directory, settings.get("port") or free_port()
        self._log, self._token = directory.with_suffix(".log"), settings.get("token")
        arguments = flags(settings | {"data_dir": directory, "port": self.port})
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                [*command, "run", *arguments],
                stdout=log,
                stderr=log,
                env=os.environ | (environment or {}),
            )

    def log(self) -> str:
        return self._log.read_text()

    def get(self, path: str, headers=None, body=None) -> tuple[int, object]:
        """The status and the body, parsed if it is JSON. Status 0 means no answer."""
        if headers is None and self._token:
            headers = {"Authorization": f"Bearer {self._token}"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", data, headers or {})
        try:
            answer = urllib.request.urlopen(request, timeout=30)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        except OSError:
            return 0, None
        with answer:
            text = answer.read().decode()
        return answer.status, json.loads(text) if "json" in answer.headers["Content-Type"] else text

    def wait_ready(self) -> Worker:
        def ready() -> bool:
            assert self.process.poll() is None, self.log()
            return self.get("/readyz")[0] == 200

        eventually(ready, "a worker to be ready")
        return self

    def metrics(self) -> dict[str, float]:
        lines = [line for line in (self.get("/metrics")[1] or "").splitlines() if line[0] != "#"]
        return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}

    def running_partitions(self) -> int:
        return int(self.metrics().get('banditstream_partitions{state="running"}', 0))

    def stop(self) -> int:
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Deployment:
    """Topics and a group of its own on a broker. Its workers end with it."""

    def __init__(self, brokers: str, directory: Path, **settings) -> None:
        prefix = uuid.uuid4().hex[:12]
        names = [name for name in Settings.model_fields if name.endswith("_topic")]
        self.given = {name: f"{prefix}-{name.removesuffix('_topic')}" for name in names}
        self.given |= {"brokers": brokers, "group": prefix, "partitions": 4} | settings
        self.settings = Settings(**self.given)
        self.topics, self.directory = Topics(self.settings), directory
        self.workers: list[Worker] = []
        self.admin = connect(self.settings)
        self._status: StatusReader | None = None

    def __enter__(self) -> Deployment:
        return self

    def __exit__(self, failure, *_: object) -> None:
        for worker in self.workers:
            worker.kill()
        for name, worker in {w.directory.name: w for w in self.workers if failure}.items():
            print(f"--- {name}\n{worker.log()[-3000:]}")
        if self._status:
            self._status.close()

    def create_topics(self):
        return ensure_topics(self.admin, self.settings)

    def start(self, name=None, command=COMMAND, environment=None, **settings) -> Worker:
        directory = self.directory / (name or f"worker-{len(self.workers)}")
        self.workers.append(Worker(self.given | settings, directory, command, environment))
        return self.workers[-1]

    def start_ready(self, count: int = 1, **settings) -> list[Worker]:
        """Workers that have shared out all the partitions."""
        workers = [self.start(**settings) for _ in range(count)]
        for worker in workers:
            worker.wait_ready()
        self.wait_shared(workers)
        return workers

    def wait_shared(self, workers: list[Worker]) -> None:
        partitions = self.create_topics().partitions

        def shared() -> bool:
            counts = [worker.running_partitions() for worker in workers]
            return all(counts) and sum(counts) == partitions

        eventually(shared, "the workers to share the partitions")

    def producer(self, **config) -> Producer:
        usual = {"enable.idempotence": True, "queue.buffering.max.messages": 0}
        producer = Producer(client_config(self.settings) | usual | config)
        look_up(producer, self.topics.impressions)
        return producer

    def produce(self, producer: Producer, event: dict, keyed: bool = True) -> None:
        topic = getattr(self.topics, f"{event['type']}s")
        key = str(event["article_id" if event["type"] == "article" else "user_id"])
        value = json.dumps({name: value for name, value in event.items() if name != "type"})
        producer.produce(topic, value, key if keyed else None)

    def send(self, events: Iterable[dict], keyed: bool = True, **config) -> None:
        producer = self.producer(**config)
        for event in events:
            self.produce(producer, event, keyed)
        assert producer.flush(120) == 0

    def status(self) -> dict:
        self._status = self._status or StatusReader(self.settings)
        return self._status.read()

    def drain(self, seconds: float = 180) -> dict:
        """The totals, once all that was sent is in them."""

        def done():
            status = self.status()
            return status["lag"] == 0 and status

        return eventually(done, "the lag to reach 0", seconds, pause=0.2)["totals"]

    def scan(self, topic: str):
        """Every committed record of a topic, in batches."""
        count = len(self.admin.list_topics(topic, 30).topics[topic].partitions)
        ends = log_ends(self.admin, [topic], range(count))
        with closing(LogReader(self.settings, dict.fromkeys(ends), hurried=True)) as reader:
            yield from reader.catch_up(ends)

    def tail(self, topic: str) -> LogReader:
        """A reader of what is committed from now on."""
        count = len(self.admin.list_topics(topic, 30).topics[topic].partitions)
        return LogReader(self.settings, log_ends(self.admin, [topic], range(count)))

    def records(self, topic: str) -> list:
        return [record for batch in self.scan(topic) for record in batch]

    def table(self, topic: str) -> dict[bytes, bytes]:
        """What compaction would leave of a topic."""
        latest = {record.key(): record.value() for batch in self.scan(topic) for record in batch}
        return {key: value for key, value in latest.items() if value is not None}

    def lists(self) -> dict[str, dict]:
        table = self.table(self.topics.recommendations)
        return {key.decode(): json.loads(value) for key, value in table.items()}
