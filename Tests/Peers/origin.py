"""The lab's scriptable origin. It reads its settings as JSON from standard input.

The script runs once for each request, as soon as the head has come. Text is Latin-1. It can use:

    method, target, field(name)   the request
    number, connection            how many requests came earlier on this connection; how many connections
    body()                        read the request's body, whatever its framing
    receive()                     read whatever comes next; empty at the end
    respond(text, status=200)     send a whole response
    send(text)                    send exactly this
    flood(count)                  send that many bytes, noting `stalled` when the peer stops taking them
    close(), cut()                end the connection with close_notify, or without it
    reset()                       end it with a TCP reset
    idle(seconds)                 close the connection if no request follows within that time
    wait(name), note(name, n=0)   wait for the test's `release(name)`; tell the test's `note(name)`
"""

import json
import os
import select
import socket
import ssl
import struct
import sys
import threading
import time

SETTINGS = json.load(sys.stdin)
SCRIPT = compile(SETTINGS["script"], "the test's script", "exec")
CONNECTIONS = []
NOTES = {}
CURRENT = threading.local()


class Peer:
    def __init__(self, stream, source):
        self.stream = stream
        self.index = len(CONNECTIONS)
        self.unread = ""
        self.patience = None
        self.seen = {"sawCertificate": False, "bytesReceived": 0, "requests": [], "isOpen": True}
        self.seen["source"] = source[0]
        CONNECTIONS.append(self.seen)

    def serve(self, context):
        CURRENT.seen = self.seen
        try:
            self.stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if context:
                self.shake_hands(context)
            while True:
                self.answer()
        except (OSError, EOFError):
            pass
        finally:
            self.stream.close()
            self.seen["isOpen"] = False

    def shake_hands(self, context):
        self.stream = context.wrap_socket(self.stream, server_side=True, do_handshake_on_connect=False)
        try:
            self.stream.do_handshake()
        except ssl.SSLError:
            # Closing with bytes unread would send a reset, which can overtake the alert.
            self.stream.shutdown(socket.SHUT_WR)
            while self.stream.recv(65536):
                pass
            raise
        self.seen["chosenProtocol"] = self.stream.selected_alpn_protocol()
        subject = dict(part[0] for part in (self.stream.getpeercert() or {}).get("subject", ()))
        self.seen.update(
            version=self.stream.version(), suite=self.stream.cipher()[0], client=subject.get("commonName")
        )

    def answer(self):
        self.stream.settimeout(self.patience)
        line = self.line()
        self.stream.settimeout(None)
        self.request = {"line": line, "fields": self.fields(), "body": "", "trailers": []}
        method, target = [*line.split(" "), ""][:2]
        names = {"method": method, "target": target, "wait": wait, "note": note}
        names.update(number=len(self.seen["requests"]), connection=self.index)
        for name in ("field", "body", "receive", "respond", "send", "flood", "close", "cut", "reset", "idle"):
            names[name] = getattr(self, name)
        self.seen["requests"].append(self.request)
        exec(SCRIPT, names)

    def receive(self):
        text, self.unread = self.unread, ""
        if not text:
            text = self.stream.recv(65536).decode("latin-1")
            self.seen["bytesReceived"] += len(text)
        return text

    def fill(self):
        earlier, self.unread = self.unread, ""
        self.unread = earlier + (self.receive() or self.cut())

    def line(self):
        while "\r\n" not in self.unread:
            self.fill()
        line, self.unread = self.unread.split("\r\n", 1)
        return line

    def fields(self):
        return list(iter(self.line, ""))

    def field(self, name):
        pairs = (line.partition(":") for line in self.request["fields"])
        return next((value.strip() for key, _, value in pairs if key.lower() == name.lower()), None)

    def take(self, count):
        while len(self.unread) < count:
            self.fill()
        self.request["body"] += self.unread[:count]
        self.unread = self.unread[count:]

    def body(self):
        if self.field("Transfer-Encoding"):
            while size := int(self.line().partition(";")[0], 16):
                self.take(size)
                self.line()
            self.request["trailers"] = self.fields()
        else:
            self.take(int(self.field("Content-Length") or 0))
        return self.request["body"]

    def send(self, text):
        self.stream.sendall(text.encode("latin-1"))

    def respond(self, text, status=200):
        content = "" if self.request["line"].startswith("HEAD ") else text
        self.send(f"HTTP/1.1 {status} Scripted\r\nContent-Length: {len(text)}\r\n\r\n{content}")

    def flood(self, count):
        for sent in range(0, count, 16384):
            if not select.select([], [self.stream], [], 1)[1]:
                NOTES.setdefault("stalled", sent)
            self.send("x" * min(16384, count - sent))
        NOTES.setdefault("stalled", count)

    def idle(self, seconds):
        self.patience = seconds

    def close(self):
        if isinstance(self.stream, ssl.SSLSocket):
            # Without waiting for the peer's close_notify.
            self.stream.setblocking(False)
            self.stream.unwrap()
        raise EOFError

    def reset(self):
        self.stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raise EOFError

    def cut(self):
        raise EOFError


def wait(name):
    while not os.path.exists(f"released-{name}"):
        time.sleep(0.005)


def note(name, number=0):
    NOTES[name] = number


def watch_handshake(_stream, direction, _version, content, message, data):
    # A Certificate message with nothing in it is only a few bytes long.
    if (direction, content, message) == ("read", 22, 11) and len(data) > 64:
        CURRENT.seen["sawCertificate"] = True


def tls_context(tls):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_ciphers(tls["suites"] + ":@SECLEVEL=0")
    context.minimum_version, context.maximum_version = (
        ssl.TLSVersion(0x301 + int(tls[end][-1])) for end in ("lowest", "highest")
    )
    with open("identity.pem", "w") as file:
        file.write(tls["identity"])
    context.load_cert_chain("identity.pem")
    if tls.get("protocols"):
        context.set_alpn_protocols(tls["protocols"])
    if tls.get("clientAuthority"):
        context.load_verify_locations(cadata=tls["clientAuthority"])
        context.verify_mode = ssl.CERT_REQUIRED if tls["requiresClient"] else ssl.CERT_OPTIONAL
    context.sni_callback = lambda _stream, name, _context: CURRENT.seen.update(serverName=name)
    context._msg_callback = watch_handshake
    return context


def main():
    context = tls_context(SETTINGS["tls"]) if SETTINGS.get("tls") else None
    family = socket.AF_INET6 if ":" in SETTINGS["host"] else socket.AF_INET
    listener = socket.create_server((SETTINGS["host"], SETTINGS["port"]), family=family, backlog=512)
    control = socket.create_server(("127.0.0.1", SETTINGS["controlPort"]))
    print("ready", flush=True)
    while True:
        # Waiting connections come first, so that a report includes every one made before it.
        if listener in select.select([listener, control], [], [])[0]:
            threading.Thread(target=Peer(*listener.accept()).serve, args=[context], daemon=True).start()
        else:
            with control.accept()[0] as asker:
                asker.sendall(json.dumps({"connections": CONNECTIONS, "notes": NOTES}).encode())


main()
