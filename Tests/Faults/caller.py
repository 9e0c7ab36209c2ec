"""A caller that makes the requests of one session."""

import asyncio
import time

import http1
import http2
import transfer
import ways
from plan import BOUND, HEAD_LIMIT, Habit, Payload, Phase, Service, Side, Way
from records import Ending, View
from wire import Cut

# How often a request is sent if the gateway keeps promising that it did nothing with it.
ATTEMPTS = 3


def authorization(record):
    plan = record.plan
    scheme = "Bearer" if plan.login_leg is None else ("NTLM", "Negotiate")[record.session % 2]
    return f"{scheme} {plan.caller.name}-{record.number}"


def request_head(record):
    plan = record.plan
    route = plan.route
    scheme = "http" if route.host.service is Service.CLEARTEXT else "https"
    head = {":method": plan.method, ":scheme": scheme, ":authority": route.host.name}
    head |= {":path": f"/{record.number}", "authorization": authorization(record)}
    if route.way is Way.URL:
        head[":path"] = f"{scheme}://{route.host.name}/{record.number}"
        head |= ways.proxy_authorization(plan.caller)
    if plan.exceeds_head_limit:
        head["cookie"] = "large=" + "x" * HEAD_LIMIT
    if route.payload is Payload.HTTP10:
        head[":version"] = "HTTP/1.0"
    if route.payload is Payload.WEBSOCKET:
        head |= {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
        head["sec-websocket-key"] = "AAAAAAAAAAAAAAAAAAAAAA=="
    return head


def may_close_unannounced(record):
    """Whether the gateway has a fair reason to close a connection after a whole exchange."""
    plan = record.plan
    # The origin may be lost after its response, with some of the request still to be passed on.
    if plan.habit is Habit.ANSWERS_EARLY and (plan.fault or plan.route.host.is_unsteady):
        return True
    # While a slow caller empties the kernel's buffers, the gateway takes the connection for idle.
    return time.monotonic() - record.started > 0.5


class SessionCaller:
    def __init__(self, session, gateway, ledger):
        self.session = session
        self.gateway = gateway
        self.ledger = ledger
        self.idle_wire = None
        self.http2_connections = []
        self.connecting = asyncio.Lock()

    async def run(self):
        plans = iter(self.session.requests)

        async def work():
            for plan in plans:
                await self.make(plan)

        await asyncio.gather(*(work() for _ in range(self.session.concurrency)))
        if self.idle_wire:
            self.idle_wire.close()
        for connection in self.http2_connections:
            # One with a stalled stream is left for the gateway to end.
            if not connection.streams:
                connection.wire.close()

    async def make(self, plan):
        if not self.idle_wire and not self.usable_http2_connection():
            await self.gateway.is_listening.wait()
        record = self.ledger.begin(self.session.number, plan)
        try:
            await asyncio.wait_for(self.attempt_until_processed(record), BOUND)
        except asyncio.TimeoutError:
            record.fail("a request hung at the caller")
        except http1.Malformed as error:
            record.fail("the gateway broke the protocol", f"the caller got {error}")
        record.ended = time.monotonic()

    async def attempt_until_processed(self, record):
        for _ in range(ATTEMPTS):
            view = record.caller = View()
            try:
                await self.attempt(record, view)
            except ways.Refused as refusal:
                view.refusal = str(refusal)
            except Cut as cut:
                transfer.note_cut(view, cut)
                if isinstance(cut, http2.Unprocessed):
                    continue
            return

    async def attempt(self, record, view):
        plan = record.plan
        fault = plan.fault_of(Side.CALLER)
        if fault and fault.phase is Phase.OPENING:
            wire = await ways.connect(self.gateway, plan)
            wire.commit(fault.kind)
            raise Cut(f"its own {fault.kind.name}")
        stream = view.stream = await self.open_stream(plan)
        record.connection = stream.wire
        is_whole = False
        try:
            is_whole = await (self.relay if plan.route.is_relay else self.exchange)(record, view, fault)
        finally:
            if is_whole:
                self.release(stream, record)
            elif not transfer.stalls_sending(fault):
                stream.give_up()

    async def open_stream(self, plan):
        if plan.route.payload is not Payload.HTTP2:
            wire = self.idle_wire or await ways.connect(self.gateway, plan)
            self.idle_wire = None
            return http1.Stream(wire)
        async with self.connecting:
            if not self.usable_http2_connection():
                self.http2_connections.append(http2.Connection(await ways.connect(self.gateway, plan)))
            return self.http2_connections[-1].open_stream()

    def usable_http2_connection(self):
        return self.http2_connections and self.http2_connections[-1].takes_streams

    def release(self, stream, record):
        plan = record.plan
        if plan.route.payload is Payload.HTTP11 and stream.keeps_alive and not may_close_unannounced(record):
            self.idle_wire = stream.wire
        elif plan.route.payload is not Payload.HTTP2:
            stream.wire.close()

    async def exchange(self, record, view, fault):
        """Returns whether both messages were whole."""
        sending = transfer.begin_sending(
            view.stream, request_head(record), record.plan.upload.framing, record.upload, fault
        )
        try:
            await self.read_final_head(record, view, record.plan.status)
            return await self.finish(record, view, fault, sending)
        finally:
            sending.cancel()

    async def relay(self, record, view, fault):
        """The gateway does not look into a WebSocket, so after the upgrade it carries bare bytes too."""
        stream = view.stream
        if record.plan.route.payload is Payload.WEBSOCKET:
            stream.wire.write(http1.encode_head(request_head(record)))
            await self.read_final_head(record, view, 101)
        else:
            stream.wire.write(b"/%d\n" % record.number)
        sending = transfer.begin_sending(stream, None, record.plan.upload.framing, record.upload, fault)
        try:
            return await self.finish(record, view, fault, sending)
        finally:
            sending.cancel()

    async def read_final_head(self, record, view, status):
        head = await view.stream.read_head()
        while head[":status"] == "103":
            head = await view.stream.read_head()
        view.status = head[":status"]
        if "x-request" not in head and head.get("proxy-status", "").startswith("pingate"):
            raise ways.refusal(head)
        if head.get("x-request") != str(record.number) or head[":status"] != str(status):
            record.fail("a caller got a response that is not its own", str(head))
            raise Cut("another's response")

    async def finish(self, record, view, fault, sending):
        plan = record.plan
        await transfer.receive(view, record.download, record, fault, is_slow=plan.slow_reader is Side.CALLER)
        if view.ending is not Ending.WHOLE or plan.habit is Habit.DECLINES_BODY:
            return False
        if not await sending:
            return False
        # A caller that left now would cancel the part of its request that the gateway still holds.
        while any(arrival.ending is Ending.OPEN for arrival in record.arrivals):
            await asyncio.sleep(0.02)
        return True
