"""A TLS 1.3 origin that follows half a response with an internal_error alert at the warning level.

No TLS library sends that, so the record is sealed here. Usage: alerting_origin.py PORT IDENTITY.pem
"""

import os
import socket
import ssl
import sys
from pathlib import Path

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

WARNING, INTERNAL_ERROR, ALERT_RECORD = 1, 80, 21


def derive(secret, label, length):
    """RFC 8446's HKDF-Expand-Label, with an empty context."""
    name = b"tls13 " + label
    info = length.to_bytes(2, "big") + bytes([len(name)]) + name + b"\0"
    digest = hashes.SHA384() if len(secret) == 48 else hashes.SHA256()
    return HKDFExpand(digest, length, info).derive(secret)


def second_record(secret, content):
    nonce = bytearray(derive(secret, b"iv", 12))
    nonce[-1] ^= 1
    header = b"\x17\x03\x03" + (len(content) + 16).to_bytes(2, "big")
    key = derive(secret, b"key", 32 if len(secret) == 48 else 16)
    return header + AESGCM(key).encrypt(bytes(nonce), content, header)


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[2])
context.keylog_filename = "keys.log"
context.num_tickets = 0
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("ready", flush=True)
with context.wrap_socket(listener.accept()[0], server_side=True) as stream:
    stream.recv(65536)
    stream.sendall(b"HTTP/1.1 200 OK\r\n\r\nhalf")
    logged = dict(line.split()[::2] for line in Path("keys.log").read_text().splitlines()[1:])
    alert = bytes([WARNING, INTERNAL_ERROR, ALERT_RECORD])
    os.write(stream.fileno(), second_record(bytes.fromhex(logged["SERVER_TRAFFIC_SECRET_0"]), alert))
    stream.recv(1)
