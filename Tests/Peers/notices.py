"""Stands in for systemd's notification socket, and prints what it is told. Usage: notices.py PATH|@NAME"""

import socket
import sys

listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
listener.bind(sys.argv[1].replace("@", "\0", 1))
print("ready", flush=True)
while True:
    print(listener.recv(4096).decode(), flush=True)
