"""A real broker behind a relay that can hold back one request, as a broken network does."""

import socket
import socketserver
import struct
import threading
from contextlib import suppress
from queue import Queue

from tests.support.brokers import KafkaCluster, free_port


class DelayingBroker(KafkaCluster):
    def __init__(self) -> None:
        relay = "127.0.0.1", free_port()
        super().__init__(properties={"advertised.listeners": "CLIENT://{}:{}".format(*relay)})
        self._broker = "127.0.0.1", self._ports[0]["CLIENT"]
        self._wanted: list[int] = []
        self.held: Queue[bytes] = Queue()
        self._relay = socketserver.ThreadingTCPServer(relay, self._connect)
        self._relay.daemon_threads = True
        threading.Thread(target=self._relay.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._relay.shutdown()
        self._relay.server_close()

    def hold_next(self, api_key: int) -> None:
        """The next request of this kind goes to `held`, and not to the broker."""
        self._wanted.append(api_key)

    def deliver(self, request: bytes) -> bytes:
        """The broker's answer."""
        with socket.create_connection(self._broker, 120) as broker, broker.makefile("rb") as reader:
            broker.sendall(request)
            return _frame(reader)

    def _connect(self, client: socket.socket, *_: object) -> None:
        with suppress(OSError), socket.create_connection(self._broker) as broker:
            threading.Thread(target=self._pass_on, args=(client, broker), daemon=True).start()
            while answer := broker.recv(2**16):
                client.sendall(answer)

    def _pass_on(self, client: socket.socket, broker: socket.socket) -> None:
        with suppress(OSError), client.makefile("rb") as reader:
            while request := _frame(reader):
                try:
                    self._wanted.remove(*struct.unpack_from(">h", request, 4))
                    self.held.put(request)
                except ValueError:
                    broker.sendall(request)
            broker.shutdown(socket.SHUT_RDWR)


def _frame(reader) -> bytes:
    size = reader.read(4)
    return size + reader.read(int.from_bytes(size))
