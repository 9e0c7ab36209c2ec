"""A TCP connection under any number of TLS layers, which tells every ending apart and can produce each."""

import asyncio
import contextlib
import socket
import ssl
import struct

from plan import Kind

BUFFER_LIMIT = 65536
# An application record that no key decrypts. It is long enough to complete one that has half arrived.
CORRUPT_RECORD = b"\x17\x03\x03\x00\x20" + bytes(17000)


class Cut(Exception):
    """A connection or a message ended in a way that nobody could take for its proper end."""


def small_socket(address):
    """A bound socket for which the kernel buffers little, so that a slow reader soon slows the gateway."""
    result = socket.socket()
    result.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    result.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 4000)
    result.setblocking(False)
    result.bind((address, 0))
    return result


class Signal:
    """Wakes those who wait for some state to change."""

    def __init__(self):
        self.event = asyncio.Event()

    def notify(self):
        self.event.set()
        self.event.clear()

    async def until(self, condition):
        while not condition():
            await self.event.wait()


class TLSLayer:
    def __init__(self, context, server_name):
        self.incoming = ssl.MemoryBIO()
        self.outgoing = ssl.MemoryBIO()
        self.session = context.wrap_bio(self.incoming, self.outgoing, server_name is None, server_name)
        self.is_established = False
        self.peer_certificate = None
        self.has_close_notify = False
        self.error = None

    def decrypt(self, data):
        self.incoming.write(data)
        plain = b""
        try:
            if not self.is_established:
                self.session.do_handshake()
                self.is_established = True
                self.peer_certificate = self.session.getpeercert()
            while self.incoming.pending and not self.has_close_notify:
                piece = self.session.read(16384)
                plain += piece
                self.has_close_notify = not piece
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            self.has_close_notify = True
        except ssl.SSLError as error:
            self.error = error.reason
        return plain

    def encrypt(self, data):
        if data:
            with contextlib.suppress(ssl.SSLError):
                self.session.write(data)
        return self.outgoing.read()

    def close_notify(self):
        with contextlib.suppress(ssl.SSLError):
            self.session.unwrap()
        return self.outgoing.read()

    def fatal_alert(self):
        """OpenSSL answers a corrupt record with an alert. If it reads no more, the peer gets that record."""
        self.decrypt(CORRUPT_RECORD)
        return self.outgoing.read() or CORRUPT_RECORD[:37]


class Wire(asyncio.Protocol):
    # A stalled connection stays open until the round ends, so the gateway has to give it up by itself.
    open_wires = set()  # noqa: RUF012

    def __init__(self, on_connected=None):
        self.on_connected = on_connected
        self.transport = None
        self.layers = []
        self.buffer = bytearray()
        self.changed = Signal()
        self.has_input_ended = False
        # Why the input ended, unless it ended cleanly.
        self.cut_reason = None
        self.can_write = True
        self.is_congested = False
        # The fault that this side has committed on the connection.
        self.fault = None
        # A fault that comes after so many more bytes, in the middle of a TLS record if need be.
        self.armed_fault = None
        self.bytes_until_fault = 0

    # Calls from asyncio

    def connection_made(self, transport):
        self.transport = transport
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        transport.set_write_buffer_limits(0)
        Wire.open_wires.add(self)
        if self.on_connected:
            self.on_connected(self)

    def data_received(self, data):
        self.receive(data, depth=0)

    def eof_received(self):
        self.end_input("closed without close_notify" if self.layers else None)
        return True

    def connection_lost(self, error):
        Wire.open_wires.discard(self)
        # Records keep their wires for the whole round, and TLS sessions are large.
        self.layers = []
        self.can_write = False
        self.end_input(type(error).__name__ if error else "closed by this side")

    def pause_writing(self):
        self.is_congested = True

    def resume_writing(self):
        self.is_congested = False
        self.changed.notify()

    # Reading

    def receive(self, data, depth):
        if self.has_input_ended:
            return
        for index, layer in enumerate(self.layers[depth:], depth):
            data = layer.decrypt(data)
            self.write_below(index, layer.outgoing.read())
        if self.fault:
            return
        self.buffer += data
        for layer in reversed(self.layers):
            if layer.error:
                self.end_input(f"TLS error {layer.error}")
            elif layer.has_close_notify:
                self.end_input(None if layer is self.layers[-1] else "closed without the inner close_notify")
        if len(self.buffer) > BUFFER_LIMIT:
            self.transport.pause_reading()
        self.changed.notify()

    def end_input(self, cut_reason):
        if not self.has_input_ended:
            self.has_input_ended = True
            self.cut_reason = cut_reason
        self.changed.notify()

    def take(self, count):
        data = bytes(self.buffer[:count])
        del self.buffer[:count]
        if len(self.buffer) <= BUFFER_LIMIT and self.fault is None:
            self.transport.resume_reading()
        return data

    async def read(self, limit=BUFFER_LIMIT):
        """Returns no bytes at a clean end, and raises Cut at any other."""
        await self.changed.until(lambda: self.buffer or self.has_input_ended)
        if not self.buffer and self.cut_reason:
            raise Cut(self.cut_reason)
        return self.take(limit)

    async def read_exactly(self, count):
        await self.expect(lambda: len(self.buffer) >= count)
        return self.take(count)

    async def read_until(self, delimiter):
        await self.expect(lambda: delimiter in self.buffer)
        return self.take(self.buffer.index(delimiter) + len(delimiter))[: -len(delimiter)]

    async def expect(self, condition):
        await self.changed.until(lambda: condition() or self.has_input_ended)
        if not condition():
            raise Cut(self.cut_reason or "closed early")

    async def start_tls(self, context, server_name=None):
        """Makes a handshake inside the present layers: as the client if there is a server name."""
        layer = TLSLayer(context, server_name)
        self.layers.append(layer)
        self.receive(self.take(len(self.buffer)), depth=len(self.layers) - 1)
        await self.expect(lambda: layer.is_established)
        return layer

    # Writing

    def write(self, data):
        self.write_below(len(self.layers), data)

    def write_below(self, depth, data):
        if not data or not self.can_write or self.transport.is_closing():
            return
        for layer in reversed(self.layers[:depth]):
            data = layer.encrypt(data)
        if self.armed_fault and len(data) > self.bytes_until_fault:
            self.transport.write(data[: self.bytes_until_fault])
            self.commit(self.armed_fault)
        else:
            self.bytes_until_fault -= len(data)
            self.transport.write(data)

    async def drain(self):
        await self.changed.until(lambda: not self.is_congested or not self.can_write)
        if not self.can_write:
            raise Cut(self.cut_reason or "closed while sending")

    # Endings

    def end_output(self):
        """A clean half-close."""
        if not self.can_write:
            return
        for index in reversed(range(len(self.layers))):
            self.write_below(index, self.layers[index].close_notify())
        self.can_write = False
        with contextlib.suppress(OSError):
            self.transport.write_eof()

    async def close_gracefully(self):
        """Reads on until the peer closes too, because closing with unread input would send a reset."""
        self.end_output()
        with contextlib.suppress(Cut):
            while await self.read():
                pass
        self.close()

    def close(self):
        if self.fault is None:
            self.end_output()
            self.transport.close()

    def reset(self):
        self.can_write = False
        with contextlib.suppress(OSError):
            linger = struct.pack("ii", 1, 0)
            self.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        self.transport.abort()

    def give_up(self):
        """Resets the connection, unless a fault has decided how it ends."""
        if self.fault is None:
            self.reset()

    def arm(self, kind, after_bytes):
        self.armed_fault = kind
        self.bytes_until_fault = after_bytes

    def commit(self, kind):
        """Commits one of the faults that end a connection."""
        self.armed_fault = None
        if self.fault:
            return
        self.fault = kind
        if kind is Kind.CLOSE_NOTIFY:
            self.end_output()
        elif kind is Kind.ALERT and self.can_write:
            self.write_below(len(self.layers) - 1, self.layers[-1].fatal_alert())
        if kind is Kind.RESET:
            self.reset()
        elif kind is Kind.SILENCE:
            self.transport.pause_reading()
        else:
            self.transport.close()
        self.can_write = False
        self.buffer.clear()
        self.has_input_ended = True
        self.cut_reason = f"its own {kind.name}"
        self.changed.notify()
