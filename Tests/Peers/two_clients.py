"""Fetches /0, /1 and so on from a.test with curl and with Python, directly and through the gateway.

Usage: two_clients.py ORIGIN_PORT GATEWAY_PORT COUNT

It prints a JSON line for each path. An outcome is the status and the body, or null if the client failed.
"""

import contextlib
import http.client
import json
import socket
import ssl
import subprocess
import sys
from pathlib import Path

ORIGIN, GATEWAY, COUNT = map(int, sys.argv[1:])


def with_curl(folder, *route):
    command = ["curl", "--disable", "--silent", "--max-time", "30", "--create-dirs", "-o", f"{folder}/#1"]
    command += ["-w", "%{exitcode} %{http_code}\n", *route]
    lines = []
    # After some failures curl does not go on to the next URL.
    while len(lines) < COUNT:
        rest = f"https://a.test/[{len(lines)}-{COUNT - 1}]"
        output = subprocess.run([*command, rest], stdout=subprocess.PIPE, text=True, check=False).stdout
        lines += output.splitlines() or ["1 000"]
    for number, line in enumerate(lines):
        failure, status = line.split()
        saved = Path(folder, str(number))
        body = saved.read_bytes() if saved.exists() else b""
        yield f"{status} {body!r}" if failure == "0" else None


def with_python(anchors, connect):
    context = ssl.create_default_context(cafile=anchors)
    for number in range(COUNT):
        with contextlib.closing(connect(context)) as connection:
            try:
                connection.request("GET", f"/{number}")
                response = connection.getresponse()
                yield f"{response.status} {response.read()!r}"
            except (http.client.HTTPException, OSError):
                yield None


def directly(context):
    connection = http.client.HTTPConnection("a.test")
    plain = socket.create_connection(("127.0.0.1", ORIGIN), timeout=30)
    connection.sock = context.wrap_socket(plain, server_hostname="a.test")
    return connection


def through_gateway(context):
    connection = http.client.HTTPSConnection("127.0.0.1", GATEWAY, timeout=30, context=context)
    connection.set_tunnel("a.test", 443)
    return connection


outcomes = {
    "curl": with_curl(
        "direct", "--cacert", "root.pem", "--connect-to", f"::127.0.0.1:{ORIGIN}", "--noproxy", "*"
    ),
    "python": with_python("root.pem", directly),
    "curlThroughGateway": with_curl("through", "--cacert", "ca.pem", "--proxy", f"127.0.0.1:{GATEWAY}"),
    "pythonThroughGateway": with_python("ca.pem", through_gateway),
}
for row in zip(*outcomes.values(), strict=True):
    print(json.dumps(dict(zip(outcomes, row, strict=True))))
