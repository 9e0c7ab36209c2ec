"""Four callers that POST to a.test through the gateway, printing each outcome on a line of its own.

Usage: load.py PORT keep|fresh. It ends when the file `stop` appears, or after two minutes.
"""

import http.client
import os
import ssl
import sys
import threading
import time

CONTEXT = ssl.create_default_context(cafile="ca.pem")
DEADLINE = time.monotonic() + 120


def say(line):
    os.write(1, f"{line}\n".encode())


def call():
    connection = http.client.HTTPSConnection("127.0.0.1", int(sys.argv[1]), context=CONTEXT, timeout=45)
    connection.set_tunnel("a.test", 443)
    while not os.path.exists("stop") and time.monotonic() < DEADLINE:
        try:
            if connection.sock is None:
                connection.connect()
                say("connected")
            connection.request("POST", "/", b"pay")
            response = connection.getresponse()
            response.read()
            say(f"{response.status} {response.reason}")
        except (OSError, http.client.HTTPException) as error:
            say(str(error).removeprefix("Tunnel connection failed: "))
            connection.close()
        if sys.argv[2] == "fresh":
            connection.close()
        time.sleep(0.005)


for _ in range(4):
    threading.Thread(target=call).start()
