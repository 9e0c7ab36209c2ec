"""An HTTP/2 origin that prints what happens to it, a JSON line each. Usage: h2_origin.py PORT IDENTITY.pem

The path chooses what it does:

    /echo        sends back the body and the trailers
    /gather/N    answers once N such requests are open on this connection
    /flood/N     sends N bytes as fast as flow control lets it
    /hints/N     sends N interim responses before the final one
    /deaf        gives no room for more of the body
    /early       the same, and answers at once
    /refuse      refuses the first such stream once its body has come, and echoes later ones
    /leave       the same, with GOAWAY
    /http1       demands HTTP/1.1, in which every path answers `old`
    /http1-only  the same, with GOAWAY
    /frames      sends the frames that the body lists in JSON, unchecked: a list of pairs is HEADERS, a string
                 is DATA, and a number is WINDOW_UPDATE. The last ends the stream
    /reject      answers 401 at once, and resets the stream without an error
    /reset       resets in the middle of the body
    /hang        sends a head, and no more
    /last/N      sends N bytes and GOAWAY, and closes
    /mute        answers, and then says nothing more on this connection, not even to a PING
    /never       is not answered

As nginx does, it ends the connection at a field of more than 8 KiB. A third argument limits its streams.
"""

import json
import socket
import ssl
import sys
import threading

from h2 import config, connection, events, settings
from hyperframe import frame

TURNED_AWAY = set()


def report(event, **fields):
    sys.stdout.write(json.dumps({"event": event, **fields}) + "\n")
    sys.stdout.flush()


class Peer:
    def __init__(self, stream):
        self.stream = stream
        self.h2 = connection.H2Connection(config.H2Configuration(client_side=False, header_encoding="ascii"))
        self.requests, self.unsent, self.gathered = {}, {}, []
        self.is_mute = False

    def serve(self):
        if len(sys.argv) > 3:
            limit = {settings.SettingCodes.MAX_CONCURRENT_STREAMS: int(sys.argv[3])}
            self.h2.local_settings = settings.Settings(client=False, initial_values=limit)
        self.h2.initiate_connection()
        self.stream.sendall(self.h2.data_to_send())
        while data := self.stream.recv(65536):
            if self.is_mute:
                continue
            for event in self.h2.receive_data(data):
                self.handle(event)
            self.pump()
        report("closed")

    def handle(self, event):
        number = getattr(event, "stream_id", 0)
        if isinstance(event, events.RequestReceived):
            fields = dict(event.headers)
            self.requests[number] = {"path": fields[":path"], "body": b"", "trailers": []}
            report(
                "request", path=fields[":path"], fields=[f"{name}: {value}" for name, value in event.headers]
            )
            marked = [field[0] for field in event.headers if not field.indexable]
            report("never-indexed", fields=marked)
            if any(len(value) > 8192 for value in fields.values()):
                raise ConnectionAbortedError("a field is too large")
            if fields[":path"] == "/early":
                self.respond(number, b"")
            if fields[":path"] == "/reject":
                self.h2.send_headers(number, [(":status", "401"), ("content-length", "0")], end_stream=True)
                self.h2.reset_stream(number, 0)
        elif isinstance(event, events.DataReceived):
            self.requests[number]["body"] += event.data
            if self.requests[number]["path"] not in ("/deaf", "/early"):
                self.h2.acknowledge_received_data(event.flow_controlled_length, number)
        elif isinstance(event, events.TrailersReceived):
            self.requests[number]["trailers"] = event.headers
        elif isinstance(event, events.StreamEnded):
            self.answer(number, **self.requests[number])
        elif isinstance(event, events.PingReceived):
            report("ping")
        elif isinstance(event, events.StreamReset):
            self.unsent.pop(number, None)
            report("reset", number=event.error_code)

    def answer(self, number, path, body, trailers):
        _, action, count = [*path.split("/"), "0"][:3]
        if action in ("refuse", "leave") and action not in TURNED_AWAY:
            TURNED_AWAY.add(action)
            if action == "refuse":
                self.h2.reset_stream(number, 7)
            else:
                self.h2.close_connection(last_stream_id=max(number - 2, 0))
        elif action == "http1":
            self.h2.reset_stream(number, 13)
        elif action == "http1-only":
            self.h2.close_connection(13, last_stream_id=0)
        elif action == "frames":
            self.send_frames(number, json.loads(body))
        elif action == "hints":
            for _ in range(int(count)):
                self.h2.send_headers(number, [(":status", "103")])
            self.respond(number, b"")
        elif action == "gather":
            self.gathered.append(number)
            if len(self.gathered) == int(count):
                for waiting in self.gathered:
                    self.respond(waiting, b"together")
                self.gathered = []
        elif action in ("reset", "hang"):
            self.h2.send_headers(number, [(":status", "200")])
            self.h2.send_data(number, b"part")
            if action == "reset":
                self.h2.reset_stream(number, 2)
        elif action != "never":
            self.is_mute = action == "mute"
            self.respond(number, b"x" * int(count) or body, trailers)

    def send_frames(self, number, contents):
        frames = []
        for content in contents:
            if isinstance(content, int):
                frames.append(frame.WindowUpdateFrame(number, content))
            elif isinstance(content, str):
                frames.append(frame.DataFrame(number, content.encode()))
            else:
                block = self.h2.encoder.encode([tuple(pair) for pair in content])
                frames.append(frame.HeadersFrame(number, block, flags=["END_HEADERS"]))
        if not isinstance(contents[-1], int):
            frames[-1].flags.add("END_STREAM")
        self.stream.sendall(self.h2.data_to_send() + b"".join(each.serialize() for each in frames))

    def respond(self, number, body, trailers=()):
        self.h2.send_headers(number, [(":status", "200")])
        self.unsent[number] = (memoryview(body), trailers)

    def pump(self):
        for number, (body, trailers) in list(self.unsent.items()):
            while body and (room := min(self.h2.local_flow_control_window(number), 16384)):
                self.h2.send_data(number, bytes(body[:room]))
                body = body[room:]
            self.unsent[number] = (body, trailers)
            if not body:
                del self.unsent[number]
                report("sent", path=self.requests[number]["path"])
                self.h2.send_headers(number, trailers, end_stream=True) if trailers else self.h2.end_stream(
                    number
                )
                if self.requests[number]["path"].startswith("/last/"):
                    self.h2.close_connection()
                    self.is_mute = True
        self.stream.sendall(self.h2.data_to_send())


def serve(plain, context):
    try:
        with context.wrap_socket(plain, server_side=True) as stream:
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            report(stream.selected_alpn_protocol())
            if stream.selected_alpn_protocol() == "h2":
                return Peer(stream).serve()
            while b"\r\n\r\n" in stream.recv(65536):
                stream.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nold")
    except Exception as error:  # A peer may leave at any point.
        report("error", path=repr(error))


def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[2])
    context.set_alpn_protocols(["h2", "http/1.1"])
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    report("ready")
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0], context], daemon=True).start()


main()
