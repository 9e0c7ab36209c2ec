"""An origin that never gets as far as TLS. Usage: cleartext_origin.py PORT GREETING [REPLY ...]

It sends the greeting, which may be empty, and then one reply for each thing that it receives. When a
connection ends it prints, as a JSON string, all that it received.
"""

import contextlib
import json
import socket
import sys

port, greeting, *replies = sys.argv[1:]
listener = socket.create_server(("127.0.0.1", int(port)))
print("ready", file=sys.stderr, flush=True)
while True:
    received = b""
    unsent = iter(replies)
    with listener.accept()[0] as connection, contextlib.suppress(OSError):
        connection.sendall(greeting.encode())
        while data := connection.recv(65536):
            received += data
            connection.sendall(next(unsent, "").encode())
    print(json.dumps(received.decode("latin-1")), flush=True)
