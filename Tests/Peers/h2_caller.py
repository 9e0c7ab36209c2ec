"""An HTTP/2 client that sends whatever it is told to, through the gateway's CONNECT."""

import socket
import ssl
from dataclasses import dataclass, field

from h2 import config, connection, events


@dataclass
class Stream:
    number: int
    status: int = 0
    body: bytearray = field(default_factory=bytearray)
    trailers: list = field(default_factory=list)
    is_whole: bool = False
    reset: int | None = None
    is_read: bool = True


class Caller:
    def __init__(self, port):
        plain = socket.create_connection(("127.0.0.1", port), timeout=45)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        plain.sendall(b"CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\n\r\n")
        assert b" 200 " in plain.recv(4096)
        context = ssl.create_default_context(cafile="ca.pem")
        context.set_alpn_protocols(["h2"])
        self.socket = context.wrap_socket(plain, server_hostname="a.test")
        unchecked = {"validate_outbound_headers": False, "normalize_outbound_headers": False}
        self.h2 = connection.H2Connection(config.H2Configuration(header_encoding="ascii", **unchecked))
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self.streams, self.goaway, self.is_closed = {}, None, False

    def open(self, path, fields=(), host="a.test", method="GET"):
        stream = Stream(self.h2.get_next_available_stream_id())
        head = [(":method", method), (":scheme", "https"), (":authority", host), (":path", path)]
        self.h2.send_headers(stream.number, [*head, *fields], end_stream=method == "GET")
        self.streams[stream.number] = stream
        return stream

    def finish(self, stream):
        self.wait(lambda: stream.is_whole or stream.reset is not None)
        return stream

    def get(self, *arguments, **options):
        return self.finish(self.open(*arguments, **options))

    def resume(self, stream):
        stream.is_read = True
        self.h2.increment_flow_control_window(1 << 20, stream.number)

    def wait(self, holds):
        while not holds() and not self.is_closed:
            try:
                self.socket.sendall(self.h2.data_to_send())
                data = self.socket.recv(65536)
            except (ConnectionError, ssl.SSLError):
                data = b""
            self.is_closed = not data
            for event in self.h2.receive_data(data):
                self.handle(event, self.streams.get(getattr(event, "stream_id", 0)))

    def handle(self, event, stream):
        if isinstance(event, events.ResponseReceived):
            stream.status = int(dict(event.headers)[":status"])
        elif isinstance(event, events.DataReceived):
            stream.body += event.data
            if stream.is_read:
                self.h2.acknowledge_received_data(event.flow_controlled_length, stream.number)
        elif isinstance(event, events.TrailersReceived):
            stream.trailers = [f"{name}: {value}" for name, value in event.headers]
        elif isinstance(event, events.StreamEnded):
            stream.is_whole = True
        elif isinstance(event, events.StreamReset):
            stream.reset = int(event.error_code)
        elif isinstance(event, events.ConnectionTerminated):
            self.goaway = int(event.error_code)
