"""Name servers on port 53 and a web server, for a test inside a network namespace of its own.

Each argument is SERVER,NAME,ADDRESS: that server gives the name that IPv4 address. Other names do not exist.
The web server, on port 8080, answers with the address at which it was reached.
"""

import http.server
import socket
import sys
import threading

TYPE_A = b"\0\1"
ONE_HOUR = (3600).to_bytes(4, "big")


class OwnAddress(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = f"{self.connection.getsockname()[0]}\n".encode()
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        )


def wire_name(name: str) -> bytes:
    return b"".join(len(label).to_bytes(1, "big") + label.encode() for label in name.split(".")) + b"\0"


def answer_queries(listener: socket.socket, zone: dict[bytes, bytes]) -> None:
    while True:
        query, peer = listener.recvfrom(1500)
        end = query.index(0, 12) + 1
        address = zone.get(query[12:end].lower())
        record = b""
        if address and query[end : end + 2] == TYPE_A:
            record = b"\xc0\x0c" + TYPE_A + b"\0\1" + ONE_HOUR + b"\0\4" + address
        header = query[:2] + bytes([0x85, 0x80 if address else 0x83, 0, 1, 0, 1 if record else 0, 0, 0, 0, 0])
        listener.sendto(header + query[12 : end + 4] + record, peer)


def main() -> None:
    zones: dict[str, dict[bytes, bytes]] = {}
    for argument in sys.argv[1:]:
        server, name, address = argument.split(",")
        zones.setdefault(server, {})[wire_name(name)] = socket.inet_aton(address)
    for server, zone in zones.items():
        listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        listener.bind((server, 53))
        threading.Thread(target=answer_queries, args=(listener, zone), daemon=True).start()
    web = socket.create_server(("", 8080))
    print("ready", flush=True)
    while True:
        connection, peer = web.accept()
        with connection:
            OwnAddress(connection, peer, http.server.HTTPServer(("", 0), OwnAddress, bind_and_activate=False))


main()
