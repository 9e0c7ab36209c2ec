"""Either end of an HTTP/2 connection, and its streams."""

import asyncio
import contextlib
from collections import deque

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h2.stream
from h2.errors import ErrorCodes
from h2.settings import SettingCodes
from http1 import Malformed, collect_fields
from hyperframe.frame import GoAwayFrame
from plan import CONNECTION_FAULTS, HEAD_LIMIT, Framing, Kind, Phase
from wire import Cut, Signal

HEAD_EVENTS = (h2.events.RequestReceived, h2.events.ResponseReceived, h2.events.InformationalResponseReceived)

# An interim head may cross a caller's RST_STREAM, as a final one may. The library allows only the final one.
CLOSED, INPUTS = h2.stream.StreamState.CLOSED, h2.stream.StreamInputs
h2.stream._transitions[CLOSED, INPUTS.RECV_INFORMATIONAL_HEADERS] = h2.stream._transitions[
    CLOSED, INPUTS.RECV_HEADERS
]


class Unprocessed(Cut):
    """The peer promises that it did nothing with the request."""


class GracefulH2(h2.connection.H2Connection):
    """The library ends a connection at a GOAWAY, although the streams before it may go on."""

    def _receive_goaway_frame(self, frame):
        event = h2.events.ConnectionTerminated()
        event.last_stream_id = frame.last_stream_id
        event.error_code = frame.error_code
        return [], [event]


class Connection:
    def __init__(self, wire, on_request=None):
        """It is the server if it has `on_request`, which is called with each new stream."""
        self.wire = wire
        self.on_request = on_request
        self.h2 = GracefulH2(h2.config.H2Configuration(client_side=not on_request, header_encoding="latin-1"))
        self.streams = {}
        self.next_stream_id = 1
        self.last_accepted_id = 0
        self.has_sent_goaway = False
        self.has_received_goaway = False
        self.h2.initiate_connection()
        if on_request:
            self.h2.update_settings({SettingCodes.MAX_HEADER_LIST_SIZE: HEAD_LIMIT})
        # So that a stream that is not being read never holds up the others.
        self.h2.increment_flow_control_window(1 << 30)
        self.flush()
        self.reader = asyncio.create_task(self.read_frames())

    @property
    def takes_streams(self):
        return not (self.has_sent_goaway or self.has_received_goaway or self.wire.has_input_ended)

    def open_stream(self):
        """Streams must send their heads in the order in which they were opened."""
        self.next_stream_id += 2
        return Stream(self, self.next_stream_id - 2)

    def flush(self):
        self.wire.write(self.h2.data_to_send())

    def go_away(self):
        if not self.has_sent_goaway:
            self.has_sent_goaway = True
            self.wire.write(GoAwayFrame(0, last_stream_id=self.last_accepted_id).serialize())
            self.close_if_finished()

    def close_if_finished(self):
        """A server closes as soon as it has sent its last response, whether or not that has been read."""
        is_busy = any(stream_id <= self.last_accepted_id for stream_id in self.streams)
        if self.on_request and self.has_sent_goaway and not is_busy:
            self.wire.end_output()

    async def read_frames(self):
        ending = Cut("the connection closed")
        try:
            while data := await self.wire.read():
                for event in self.h2.receive_data(data):
                    self.handle(event)
                self.flush()
        except Cut as cut:
            ending = cut
        except h2.exceptions.DenialOfServiceError:
            ending = Cut("a head exceeded the limit")
            self.flush()
        except h2.exceptions.ProtocolError as error:
            ending = Malformed(f"HTTP/2 that raises {error!r}")
        for stream in list(self.streams.values()):
            stream.fail(ending)
        self.wire.close()

    def handle(self, event):
        if isinstance(event, h2.events.RequestReceived):
            self.on_request(Stream(self, event.stream_id))
        stream = self.streams.get(getattr(event, "stream_id", None))
        if stream:
            stream.handle(event)
        elif isinstance(event, h2.events.ConnectionTerminated):
            self.has_received_goaway = True
            for stream in list(self.streams.values()):
                if not self.on_request and stream.id > event.last_stream_id:
                    stream.fail(Unprocessed("GOAWAY"))
        elif isinstance(event, h2.events.WindowUpdated | h2.events.RemoteSettingsChanged):
            for stream in self.streams.values():
                stream.changed.notify()


class Stream:
    def __init__(self, connection, stream_id):
        self.connection = connection
        self.wire = connection.wire
        self.h2 = connection.h2
        self.id = stream_id
        self.changed = Signal()
        self.unsent_head = None
        self.framing = Framing.NONE
        self.body = b""
        self.sent_count = 0
        self.has_sent_all = False
        self.heads = deque()
        self.pieces = deque()
        self.has_received_all = False
        self.failure = None
        connection.streams[stream_id] = self

    def handle(self, event):
        if isinstance(event, HEAD_EVENTS):
            self.heads.append(collect_fields(event.headers))
        elif isinstance(event, h2.events.DataReceived):
            self.pieces.append(event.data)
        elif isinstance(event, h2.events.StreamEnded):
            self.has_received_all = True
            self.leave_if_finished()
        elif isinstance(event, h2.events.StreamReset):
            error = Unprocessed if event.error_code == ErrorCodes.REFUSED_STREAM else Cut
            self.fail(error(f"RST_STREAM {event.error_code!r}"))
        self.changed.notify()

    def accept(self):
        """Returns false for a request that comes after this server's GOAWAY."""
        if not self.connection.has_sent_goaway:
            self.connection.last_accepted_id = self.id
        return not self.connection.has_sent_goaway

    # Sending

    def send_interim(self, head):
        with self.sending():
            self.h2.send_headers(self.id, list(head.items()))

    def prepare(self, head, framing, body):
        self.unsent_head = head | {"content-length": str(len(body))} if framing is Framing.LENGTH else head
        self.framing = framing
        self.body = body

    async def send_until(self, fault):
        # A head that announces no body is a whole message.
        is_head_all = self.framing is not Framing.CHUNKS and not self.body
        if fault.phase is Phase.BODY and not is_head_all:
            self.send_head()
            await self.send_body(int(fault.share * len(self.body)))
        elif fault.kind in CONNECTION_FAULTS:
            with self.sending():
                self.h2.send_headers(self.id, list(self.unsent_head.items()))
                frame = self.h2.data_to_send()
                self.wire.write(frame[: int(fault.share * len(frame))])
                # At once, or the frames of other streams would be taken for the rest of this one.
                self.wire.commit(fault.kind)
        elif not self.connection.on_request:
            # A caller's stream does not exist before its head.
            self.send_head(ends_stream=is_head_all)

    async def send_rest(self):
        self.send_head(ends_stream=self.framing is not Framing.CHUNKS and not self.body)
        if self.has_sent_all:
            return
        await self.send_body(len(self.body))
        if not self.has_sent_all:
            with self.sending():
                self.h2.end_stream(self.id)
                self.has_sent_all = True

    def send_head(self, ends_stream=False):
        if self.unsent_head:
            with self.sending():
                self.h2.send_headers(self.id, list(self.unsent_head.items()), end_stream=ends_stream)
                self.unsent_head = None
                self.has_sent_all = ends_stream

    async def send_body(self, end):
        while self.sent_count < end:
            await self.changed.until(lambda: self.failure or self.h2.local_flow_control_window(self.id) > 0)
            with self.sending():
                count = min(end - self.sent_count, self.h2.local_flow_control_window(self.id), 16384)
                piece = self.body[self.sent_count : self.sent_count + count]
                self.sent_count += count
                self.has_sent_all = self.framing is Framing.LENGTH and self.sent_count == len(self.body)
                self.h2.send_data(self.id, piece, end_stream=self.has_sent_all)

    @contextlib.contextmanager
    def sending(self):
        if self.unsent_head and not self.connection.on_request and not self.connection.takes_streams:
            self.fail(Unprocessed("the connection was ending"))
        if self.failure:
            raise self.failure
        yield
        self.connection.flush()
        self.leave_if_finished()

    # Receiving

    async def read_head(self):
        await self.changed.until(lambda: self.heads or self.failure)
        if not self.heads:
            raise self.failure
        return self.heads.popleft()

    async def read_body(self):
        while True:
            await self.changed.until(lambda: self.pieces or self.has_received_all or self.failure)
            if self.pieces:
                piece = self.pieces.popleft()
                if not self.failure:
                    self.h2.acknowledge_received_data(len(piece), self.id)
                    self.connection.flush()
                yield piece
            elif self.has_received_all:
                return
            else:
                raise self.failure

    # Endings

    def commit(self, kind):
        if kind is Kind.GOAWAY:
            self.connection.go_away()
        elif kind is Kind.CANCEL:
            self.give_up()
        else:
            self.wire.commit(kind)

    def give_up(self):
        self.reset(ErrorCodes.INTERNAL_ERROR if self.connection.on_request else ErrorCodes.CANCEL)

    def reset(self, code):
        if self.id in self.connection.streams:
            with contextlib.suppress(h2.exceptions.ProtocolError):
                self.h2.reset_stream(self.id, code)
            self.connection.flush()
            self.fail(Cut("its own RST_STREAM"))

    def fail(self, error):
        self.failure = self.failure or error
        self.changed.notify()
        self.leave()

    def leave_if_finished(self):
        if self.has_sent_all and self.has_received_all:
            self.leave()

    def leave(self):
        self.connection.streams.pop(self.id, None)
        self.connection.close_if_finished()
