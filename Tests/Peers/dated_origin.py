"""A TLS 1.2 origin with one fault of old servers that OpenSSL cannot imitate.

It uses GnuTLS, which is on every Debian and Ubuntu because apt needs it.

Arguments: a port, a PEM file with the chain and the key, and the fault:

    no-secure-renegotiation   it ignores the extension of RFC 5746
    resets-tls13              it resets a connection whose hello offers TLS 1.3

It prints `request` for each connection that brings any data, and answers `ok`.
"""

import ctypes
import socket
import struct
import sys
import threading

PORT, IDENTITY, FAULT = sys.argv[1:]
GNUTLS = ctypes.CDLL("libgnutls.so.30")
SERVER = CERTIFICATE = PEM = 1
SUPPORTED_VERSIONS = 43
ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok"


def offers_tls13(hello):
    # Past the two headers, the version and the random; then past the session, the suites and the compression.
    at = 43
    for width in (1, 2, 1):
        at += width + int.from_bytes(hello[at : at + width], "big")
    at += 2
    while at + 4 <= len(hello):
        kind, length = struct.unpack_from(">HH", hello, at)
        if kind == SUPPORTED_VERSIONS:
            return b"\x03\x04" in hello[at + 5 : at + 4 + length]
        at += 4 + length
    return False


def serve(stream, credentials):
    with stream:
        if FAULT == "resets-tls13" and offers_tls13(stream.recv(16384, socket.MSG_PEEK)):
            stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return
        priority = b"NORMAL:-VERS-TLS1.3"
        if FAULT == "no-secure-renegotiation":
            priority += b":%DISABLE_SAFE_RENEGOTIATION"
        session = ctypes.c_void_p()
        GNUTLS.gnutls_init(ctypes.byref(session), SERVER)
        GNUTLS.gnutls_priority_set_direct(session, priority, None)
        GNUTLS.gnutls_credentials_set(session, CERTIFICATE, credentials)
        GNUTLS.gnutls_transport_set_int2(session, stream.fileno(), stream.fileno())
        if GNUTLS.gnutls_handshake(session) != 0:
            return
        space = ctypes.create_string_buffer(16384)
        if GNUTLS.gnutls_record_recv(session, space, ctypes.c_size_t(len(space))) > 0:
            print("request", flush=True)
            GNUTLS.gnutls_record_send(session, ANSWER, ctypes.c_size_t(len(ANSWER)))


def main():
    credentials = ctypes.c_void_p()
    GNUTLS.gnutls_certificate_allocate_credentials(ctypes.byref(credentials))
    if (
        GNUTLS.gnutls_certificate_set_x509_key_file(credentials, IDENTITY.encode(), IDENTITY.encode(), PEM)
        < 0
    ):
        sys.exit(f"cannot load {IDENTITY}")
    listener = socket.create_server(("127.0.0.1", int(PORT)))
    print("ready", flush=True)
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0], credentials], daemon=True).start()


main()
