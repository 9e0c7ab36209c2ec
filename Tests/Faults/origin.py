"""The server of one host. It checks who each request comes from, and answers as the request's plan says."""

import asyncio
import contextlib
import random
import time
from dataclasses import dataclass

import http1
import http2
import transfer
from caller import authorization
from h2.errors import ErrorCodes
from plan import BOUND, TIMEOUT, Framing, Habit, Kind, Payload, Service, Side
from records import Ending, View
from wire import Cut, Wire, small_socket

# About as many bytes as an origin sends in a handshake.
HANDSHAKE_BYTES = 1000


@dataclass
class Peer:
    """What an origin knows of a connection from the gateway."""

    identity: str | None
    # The record of the first request that logged in on it.
    login: object = None


class Origin:
    def __init__(self, host, certificates, ledger, seed):
        self.host = host
        self.ledger = ledger
        self.rng = random.Random(f"{seed}/{host.name}")
        protocols = ["h2", "http/1.1"] if host.service is Service.HTTP2 else ["http/1.1"]
        self.context = certificates.server_context(protocols)
        self.socket = small_socket("127.0.0.1")
        self.port = self.socket.getsockname()[1]
        self.tasks = set()
        self.open_requests = 0

    async def start(self):
        def accept():
            return Wire(on_connected=lambda wire: self.spawn(self.serve(wire)))

        await asyncio.get_running_loop().create_server(accept, sock=self.socket, backlog=1024)

    def spawn(self, work):
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    # Connections

    async def serve(self, wire):
        try:
            if self.host.service is Service.CLEARTEXT:
                await self.serve_http1(wire, Peer(identity=None))
                return
            tls = await self.shake_hands(wire)
            certificate = tls.peer_certificate
            peer = Peer(identity=certificate["subject"][0][0][1] if certificate else None)
            if self.host.service in (Service.BYTES, Service.PASSTHROUGH):
                await self.serve_bytes(wire, peer)
            elif tls.session.selected_alpn_protocol() == "h2":
                await http2.Connection(wire, lambda stream: self.spawn(self.serve_http2(stream, peer))).reader
            else:
                await self.serve_http1(wire, peer)
        except Cut:
            wire.give_up()
        except http1.Malformed as error:
            self.ledger.fail("the gateway broke the protocol", f"{self.host.name} got {error}")
            wire.give_up()
        finally:
            if wire.fault and self.host.is_unsteady:
                self.note_lost_connection(wire.fault)

    async def shake_hands(self, wire):
        if self.host.is_unsteady and self.rng.random() < 0.08:
            kind = self.rng.choices([Kind.CLOSE, Kind.RESET, Kind.SILENCE], [4, 4, 1])[0]
            # Through a `tunnel` listener, a close after the handshake is an empty answer.
            if kind is Kind.CLOSE and self.host.service is Service.BYTES:
                kind = Kind.RESET
            wire.arm(kind, after_bytes=self.rng.randrange(HANDSHAKE_BYTES))
        tls = await wire.start_tls(self.context)
        if wire.armed_fault:
            wire.commit(wire.armed_fault)
        return tls

    def note_lost_connection(self, kind):
        """The gateway may send requests on the connection until it finds out, which silence delays."""
        seconds = 3 * TIMEOUT if kind is Kind.SILENCE else 1
        cause = "an origin dropped a connection before the request arrived"
        self.ledger.disturb(cause, seconds + 1, after=-1, host=self.host, spares_arrived=True)

    async def serve_bytes(self, wire, peer):
        path = (await wire.read_until(b"\n")).decode("latin-1")
        if await self.take_on(self.find(path), http1.Stream(wire), None, peer):
            await wire.close_gracefully()

    async def serve_http1(self, wire, peer):
        # Having had an early answer, the gateway rightly sends the next request while this origin stalls.
        stall_ended = 0
        while True:
            stream = http1.Stream(wire)
            head = await stream.read_head()
            record = self.find(head[":path"])
            record.has_waited_behind_stall |= record.started < stall_ended
            if not await self.take_on(record, stream, head, peer):
                # After an early answer that was whole, the gateway may rightly have reused the connection.
                if wire.fault and stream.has_sent_all:
                    self.note_lost_connection(wire.fault)
                return
            plan = record.plan
            fault = plan.fault_of(Side.ORIGIN)
            if plan.habit is Habit.ANSWERS_EARLY and fault and fault.kind is Kind.STALL:
                stall_ended = time.monotonic()
            if plan.habit is Habit.CLOSES_AFTER and self.host.is_unsteady:
                self.note_lost_connection(Kind.CLOSE_NOTIFY)
            if plan.habit in (Habit.CLOSES_AFTER, Habit.DECLINES_BODY) or not wire.can_write:
                await wire.close_gracefully()
                return

    async def serve_http2(self, stream, peer):
        head = await stream.read_head()
        try:
            record = self.find(head[":path"])
            habit = record.plan.habit
            if habit in (Habit.REFUSES_STREAM, Habit.GOES_AWAY_FIRST) and not record.was_turned_away:
                record.was_turned_away = True
                if habit is Habit.REFUSES_STREAM:
                    stream.reset(ErrorCodes.REFUSED_STREAM)
                else:
                    stream.connection.go_away()
            elif stream.accept() and await self.take_on(record, stream, head, peer):
                if habit is Habit.CLOSES_AFTER:
                    stream.connection.go_away()
                elif habit is Habit.DECLINES_BODY:
                    stream.reset(ErrorCodes.NO_ERROR)
        except http1.Malformed as error:
            self.ledger.fail("the gateway broke the protocol", f"{self.host.name} got {error}")

    # Requests

    def find(self, path):
        with contextlib.suppress(KeyError, ValueError):
            return self.ledger.records[int(path.removeprefix("/"))]
        raise http1.Malformed(f"a request for {path[:80]!r}, which no caller is making")

    async def take_on(self, record, stream, head, peer):
        """Returns whether the exchange went as planned to its end."""
        self.check_sender(record, head, peer)
        # A request that is sent again finds the origin recovered.
        fault = None if record.arrivals else record.plan.fault_of(Side.ORIGIN)
        view = View(stream)
        record.arrivals.append(view)
        self.open_requests += 1
        is_whole = False
        try:
            is_whole = await asyncio.wait_for(self.answer(record, view, fault), BOUND)
        except asyncio.TimeoutError:
            record.fail("a request hung at the origin")
        except Cut as cut:
            transfer.note_cut(view, cut)
        finally:
            self.open_requests -= 1
            if not is_whole and not transfer.stalls_sending(fault):
                stream.give_up()
        return is_whole

    def check_sender(self, record, head, peer):
        plan = record.plan
        if plan.route.host is not self.host:
            record.fail("a request reached the wrong origin", self.host.name)
        identity = plan.caller.name if plan.caller.has_identity and self.host.gets_identity else None
        if peer.identity != identity:
            record.fail("a request came with the wrong identity", f"{peer.identity}, not {identity}")
        if peer.login and peer.login.connection is not record.connection:
            particulars = f"that of {peer.login.plan.caller} in session {peer.login.session}"
            record.fail("a request came on a connection with another's login", particulars)
        if plan.login_leg and not peer.login:
            peer.login = record
        if head is None:
            return
        secrets = {"authorization": authorization(record), "x-api-key": self.host.api_key}
        for name, expected in (secrets | {"proxy-authorization": None}).items():
            if head.get(name) != expected:
                record.fail("a request came with the wrong secret", f"{name}: {head.get(name)}")

    async def answer(self, record, view, fault):
        plan = record.plan
        stream = view.stream
        if plan.route.payload is Payload.WEBSOCKET:
            upgrade = {"connection": "Upgrade", "upgrade": "websocket"}
            stream.send_interim({":status": "101", "x-request": record.number} | upgrade)
            stream.incoming_framing = Framing.UNTIL_CLOSE
        if plan.habit is Habit.INTERIM:
            stream.send_interim({":status": "103"})

        def respond():
            head = None if plan.route.is_relay else self.response_head(record, stream)
            return transfer.begin_sending(stream, head, plan.download.framing, record.download, fault)

        if plan.habit is Habit.DECLINES_BODY:
            return await respond()
        sending = respond() if plan.habit is Habit.ANSWERS_EARLY else None
        try:
            is_slow = plan.slow_reader is Side.ORIGIN
            await transfer.receive(view, record.upload, record, fault, is_slow)
            return view.ending is Ending.WHOLE and await (sending or respond())
        finally:
            if sending:
                sending.cancel()

    def response_head(self, record, stream):
        plan = record.plan
        head = {":status": str(plan.status), "x-request": str(record.number)}
        if plan.login_leg == 1:
            head["www-authenticate"] = authorization(record).split()[0] + " challenge"
        # An unsteady host gives no warning that it will close.
        announces_close = plan.habit is Habit.CLOSES_AFTER and not self.host.is_unsteady
        if isinstance(stream, http1.Stream) and (announces_close or plan.habit is Habit.DECLINES_BODY):
            head["connection"] = "close"
        return head
