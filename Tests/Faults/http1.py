"""One exchange on a connection of its own: HTTP/1, or bare bytes that end with the connection.

A head is a dictionary with HTTP/2's names, such as `:status`. http2.Stream has the same methods as Stream.
"""

from plan import Framing, Kind, Phase
from wire import Cut

CHUNK_SIZE = 9000


class Malformed(Exception):
    """The gateway sent something that breaks the protocol."""


def collect_fields(pairs):
    """Joins repeated fields, so that a second value cannot hide behind the first."""
    head = {}
    for name, value in pairs:
        head[name] = f"{head[name]}, {value}" if name in head else value
    return head


def encode_head(head):
    if ":status" in head:
        lines = [f"HTTP/1.1 {head[':status']} Planned"]
    else:
        lines = [f"{head[':method']} {head[':path']} {head.get(':version', 'HTTP/1.1')}"]
        lines.append(f"host: {head[':authority']}")
    lines += [f"{name}: {value}" for name, value in head.items() if not name.startswith(":")]
    return "\r\n".join([*lines, "", ""]).encode()


async def read_head(wire):
    start, *lines = (await wire.read_until(b"\r\n\r\n")).decode("latin-1").split("\r\n")
    words = start.split(" ", 2)
    if len(words) != 3 or "HTTP/1." not in start or not all(": " in line for line in lines):
        raise Malformed(f"a head that begins {start[:80]!r}")
    head = collect_fields((name.lower(), value) for name, value in (line.split(": ", 1) for line in lines))
    if start.startswith("HTTP/"):
        return head | {":status": words[1], ":reason": words[2]}
    return head | {":method": words[0], ":path": words[1], ":authority": head.get("host")}


def encode_chunks(body):
    chunks = [body[start : start + CHUNK_SIZE] for start in range(0, len(body), CHUNK_SIZE)]
    return b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""])


class Stream:
    def __init__(self, wire):
        self.wire = wire
        self.head_length = 0
        self.message = b""
        self.sent_count = 0
        self.has_sent_all = False
        self.outgoing_framing = Framing.UNTIL_CLOSE
        self.incoming_framing = Framing.UNTIL_CLOSE
        self.incoming_length = 0
        self.keeps_alive = False

    # Sending

    def send_interim(self, head):
        self.wire.write(encode_head(head))

    def prepare(self, head, framing, body):
        if framing is Framing.LENGTH:
            head = head | {"content-length": len(body)}
        elif framing is Framing.CHUNKS:
            head = head | {"transfer-encoding": "chunked"}
            body = encode_chunks(body)
        encoded_head = encode_head(head) if head else b""
        self.head_length = len(encoded_head)
        self.message = encoded_head + body
        self.outgoing_framing = framing

    async def send_until(self, fault):
        """Stops short of the message's end, perhaps in the middle of a line."""
        body_length = len(self.message) - self.head_length
        if fault.phase is Phase.HEAD or not body_length:
            await self.send_bytes(int(fault.share * self.head_length))
        else:
            await self.send_bytes(self.head_length + int(fault.share * body_length))

    async def send_rest(self):
        self.has_sent_all = True
        await self.send_bytes(len(self.message))
        if self.outgoing_framing is Framing.UNTIL_CLOSE:
            self.wire.end_output()

    async def send_bytes(self, end):
        self.wire.write(self.message[self.sent_count : end])
        self.sent_count = end
        await self.wire.drain()

    # Receiving

    async def read_head(self):
        head = await read_head(self.wire)
        if "transfer-encoding" in head:
            self.incoming_framing = Framing.CHUNKS
        elif "content-length" in head or ":method" in head:
            self.incoming_framing = Framing.LENGTH
            self.incoming_length = int(head.get("content-length", 0))
        is_framed = self.incoming_framing is not Framing.UNTIL_CLOSE
        self.keeps_alive = is_framed and head.get("connection", "").lower() != "close"
        return head

    async def read_body(self):
        """Yields the body in pieces, and raises Cut unless it ends as a whole one does."""
        if self.incoming_framing is Framing.UNTIL_CLOSE:
            while piece := await self.wire.read():
                yield piece
        elif self.incoming_framing is Framing.LENGTH:
            async for piece in self.read_counted(self.incoming_length):
                yield piece
        else:
            while size := await self.read_chunk_size():
                async for piece in self.read_counted(size):
                    yield piece
                await self.read_chunk_end()
            await self.read_chunk_end()

    async def read_counted(self, count):
        while count:
            piece = await self.wire.read(count)
            if not piece:
                raise Cut("closed early")
            count -= len(piece)
            yield piece

    async def read_chunk_size(self):
        line = await self.wire.read_until(b"\r\n")
        try:
            return int(line, 16)
        except ValueError:
            raise Malformed(f"the chunk size {line[:80]!r}") from None

    async def read_chunk_end(self):
        if await self.wire.read_exactly(2) != b"\r\n":
            raise Malformed("a chunk that is longer than its size")

    # Endings

    def commit(self, kind):
        """The faults of HTTP/2 come here too, since the gateway chooses which protocol an origin gets."""
        if kind is Kind.CANCEL:
            self.wire.commit(Kind.RESET)
        elif kind is not Kind.GOAWAY:
            self.wire.commit(kind)

    def give_up(self):
        self.wire.give_up()
