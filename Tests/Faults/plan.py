"""What each caller asks for and what goes wrong, as decided by the seed alone."""

import random
from dataclasses import dataclass
from enum import Enum

# Every time-out of the gateway, in seconds. It is short so that a stall is cheap.
TIMEOUT = 4
# Shorter than a stall, so that the end of a drain has something to cut.
DRAIN_TIMEOUT = 3
# Whatever has not ended after this many seconds hangs.
BOUND = 40
# What HTTP/2 origins announce as their largest head. A larger one ends the connection.
HEAD_LIMIT = 8192


class Choice(Enum):
    def __repr__(self):
        return self.name


Way = Choice("Way", "CONNECT URL SOCKS TRANSPARENT TUNNEL")
Payload = Choice("Payload", "HTTP10 HTTP11 HTTP2 WEBSOCKET BYTES PASSTHROUGH")
Service = Choice("Service", "HTTP1 HTTP2 CLEARTEXT BYTES PASSTHROUGH")
# In HTTP/2, CHUNKS stands for a body whose length is not announced.
Framing = Choice("Framing", "NONE LENGTH CHUNKS UNTIL_CLOSE")
Side = Choice("Side", "CALLER ORIGIN")
Phase = Choice("Phase", "OPENING HEAD BODY READING")


class Kind(Choice):
    CLOSE = "closes the connection without a TLS close_notify"
    CLOSE_NOTIFY = "closes the connection after a close_notify"
    RESET = "resets the connection"
    ALERT = "sends a fatal TLS alert"
    SILENCE = "never reads from the connection or writes to it again"
    CANCEL = "resets the HTTP/2 stream"
    STALL = "sends no more of the message, or stops reading it for longer than the time-outs"
    PAUSE = "goes on after a moment"
    GOAWAY = "sends GOAWAY, and finishes the streams that it has begun"


CONNECTION_FAULTS = [Kind.CLOSE, Kind.CLOSE_NOTIFY, Kind.RESET, Kind.ALERT, Kind.SILENCE]
HARMLESS_FAULTS = [Kind.PAUSE, Kind.GOAWAY]


class Habit(Choice):
    """What an origin may do without being at fault. The caller must still get the whole response."""

    NONE = "answers once it has the whole request"
    INTERIM = "sends a 103 first"
    ANSWERS_EARLY = "answers while it reads the request"
    DECLINES_BODY = "answers at once, and wants no more of the request"
    CLOSES_AFTER = "closes the connection after its response"
    REFUSES_STREAM = "turns the first attempt away with REFUSED_STREAM"
    GOES_AWAY_FIRST = "turns the first attempt away with GOAWAY"


@dataclass(frozen=True)
class Host:
    name: str
    service: Service
    # Only an unsteady host breaks handshakes, and connections that other requests may be using.
    is_unsteady: bool = False
    api_key: str | None = None

    def __repr__(self):
        return self.name

    @property
    def port(self):
        return 80 if self.service is Service.CLEARTEXT else 443

    @property
    def gets_identity(self):
        return self.service not in (Service.CLEARTEXT, Service.PASSTHROUGH)


HOSTS = [
    Host("h1.test", Service.HTTP1),
    Host("h1-keyed.test", Service.HTTP1, api_key="secret-of-h1-keyed"),
    Host("h1-unsteady.test", Service.HTTP1, is_unsteady=True),
    Host("h2.test", Service.HTTP2),
    Host("h2-keyed.test", Service.HTTP2, api_key="secret-of-h2-keyed"),
    Host("h2-unsteady.test", Service.HTTP2, is_unsteady=True, api_key="secret-of-h2-unsteady"),
    Host("cleartext.test", Service.CLEARTEXT),
    Host("bytes.test", Service.BYTES),
    Host("bytes-unsteady.test", Service.BYTES, is_unsteady=True),
    Host("passthrough.test", Service.PASSTHROUGH),
    Host("passthrough-unsteady.test", Service.PASSTHROUGH, is_unsteady=True),
]


@dataclass(frozen=True)
class Caller:
    """Known to the gateway by a password, by its address, or else by a certificate."""

    name: str
    password: str | None = None
    address: str | None = None
    has_identity: bool = True

    def __repr__(self):
        return self.name


PASSWORD_CALLERS = [Caller("alice", password="secret-of-alice"), Caller("bob", password="secret-of-bob")]
ADDRESS_CALLERS = [
    Caller("carol", address="127.0.0.3"),
    Caller("dave", address="127.0.0.4", has_identity=False),
]
CERTIFICATE_CALLER = Caller("erin")
CALLERS = [*PASSWORD_CALLERS, *ADDRESS_CALLERS, CERTIFICATE_CALLER]


@dataclass(frozen=True)
class Route:
    """How a caller reaches a host."""

    host: Host
    payload: Payload
    way: Way
    uses_tls_listener: bool
    # The version of the PROXY header that comes first, if one does.
    proxy_protocol: int | None

    @property
    def is_relay(self):
        return self.payload in (Payload.WEBSOCKET, Payload.BYTES, Payload.PASSTHROUGH)

    @property
    def has_inner_tls(self):
        """Whether the caller makes a TLS handshake with what it takes for the origin."""
        return self.way not in (Way.URL, Way.TUNNEL) and self.host.service is not Service.CLEARTEXT


@dataclass(frozen=True)
class Body:
    framing: Framing
    size: int


@dataclass(frozen=True)
class Fault:
    side: Side
    kind: Kind
    phase: Phase
    # How far into the phase it comes, from 0 up to but not including 1.
    share: float
    # Seconds between the last byte and the fault. With none, the gateway may meet both in one read.
    delay: float


@dataclass(frozen=True)
class Request:
    route: Route
    caller: Caller
    method: str
    upload: Body
    download: Body
    # The leg of a login for the whole connection, as in NTLM. The origin answers the first with 401.
    login_leg: int | None
    exceeds_head_limit: bool
    habit: Habit
    slow_reader: Side | None
    fault: Fault | None

    @property
    def status(self):
        return 401 if self.login_leg == 1 else 200

    def fault_of(self, side):
        return self.fault if self.fault and self.fault.side is side else None


@dataclass(frozen=True)
class Session:
    """The requests that a caller makes on one connection, or on the next once that one is lost."""

    number: int
    requests: list[Request]
    concurrency: int


def plan_session(seed, number):
    rng = random.Random(f"{seed}/{number}")
    route = plan_route(rng)
    callers = possible_callers(route)
    caller = rng.choice(callers)
    is_reusable = route.payload in (Payload.HTTP11, Payload.HTTP2)
    logs_in = is_reusable and rng.random() < 0.1
    requests = []
    for index in range(rng.randint(2, 30) if is_reusable else 1):
        # Each request for a whole URL has a password of its own, so two callers can share a connection.
        if route.way is Way.URL and caller.password and not logs_in:
            caller = rng.choice(PASSWORD_CALLERS)
        login_leg = index + 1 if logs_in and index < 2 else None
        requests.append(plan_request(rng, route, caller, login_leg))
    is_multiplexed = route.payload is Payload.HTTP2 and not logs_in
    return Session(number, requests, concurrency=rng.randint(1, 5) if is_multiplexed else 1)


def plan_route(rng):
    host = rng.choice(HOSTS)
    ways = [Way.CONNECT, Way.SOCKS, Way.TRANSPARENT]
    if host.service is Service.BYTES:
        way = rng.choice([*ways, Way.TUNNEL, Way.TUNNEL])
        payload = Payload.BYTES
    elif host.service is Service.PASSTHROUGH:
        way = rng.choice(ways)
        payload = Payload.PASSTHROUGH
    else:
        way = rng.choice([*ways, Way.URL])
        payloads = [Payload.HTTP10, Payload.HTTP11, Payload.WEBSOCKET]
        if way is not Way.URL and host.service is not Service.CLEARTEXT:
            payloads.append(Payload.HTTP2)
        payload = rng.choice(payloads)
    uses_tls_listener = way in (Way.CONNECT, Way.URL) and rng.random() < 0.4
    return Route(host, payload, way, uses_tls_listener, proxy_protocol=rng.choice([None, None, None, 1, 2]))


def possible_callers(route):
    if route.way in (Way.TRANSPARENT, Way.TUNNEL):
        return ADDRESS_CALLERS
    return CALLERS if route.uses_tls_listener else PASSWORD_CALLERS + ADDRESS_CALLERS


def plan_request(rng, route, caller, login_leg):
    slow_reader = rng.choice(list(Side)) if rng.random() < 0.06 else None
    method = "GET" if route.is_relay else rng.choice(["GET", "POST"])
    upload_framing, download_framing = plan_framings(rng, route, method)
    upload = plan_body(rng, upload_framing, is_read_slowly=slow_reader is Side.ORIGIN)
    download = plan_body(rng, download_framing, is_read_slowly=slow_reader is Side.CALLER)
    habit = Habit.NONE
    if rng.random() < (0.6 if slow_reader else 0.12):
        habit = rng.choice(possible_habits(route, upload, download))
    fault = None
    if rng.random() < (0.4 if route.is_relay or route.payload is Payload.HTTP10 else 0.15):
        fault = plan_fault(rng, route, download)
    exceeds_head_limit = route.host.service is Service.HTTP2 and rng.random() < 0.005
    return Request(
        route, caller, method, upload, download, login_leg, exceeds_head_limit, habit, slow_reader, fault
    )


def plan_framings(rng, route, method):
    if route.is_relay:
        return Framing.UNTIL_CLOSE, Framing.UNTIL_CLOSE
    framed = [Framing.LENGTH, Framing.CHUNKS]
    if method == "GET":
        upload = Framing.NONE
    else:
        upload = Framing.LENGTH if route.payload is Payload.HTTP10 else rng.choice(framed)
    if route.host.service is not Service.HTTP2 and rng.random() < 0.12:
        return upload, Framing.UNTIL_CLOSE
    return upload, rng.choice(framed)


def plan_body(rng, framing, is_read_slowly):
    if framing is Framing.NONE:
        return Body(framing, 0)
    # A slow reader matters only once the gateway's buffers and windows are full.
    if is_read_slowly or rng.random() < 0.01:
        return Body(framing, rng.randint(100_000, 700_000))
    return Body(framing, rng.randint(0, rng.choice([1, 200, 200, 2000, 2000, 40_000])))


def possible_habits(route, upload, download):
    if route.is_relay:
        return [Habit.ANSWERS_EARLY]
    habits = [Habit.INTERIM, Habit.CLOSES_AFTER, Habit.CLOSES_AFTER]
    if upload.size and download.framing is not Framing.UNTIL_CLOSE:
        habits += [Habit.ANSWERS_EARLY, Habit.DECLINES_BODY]
    if route.host.service is Service.HTTP2:
        habits += [Habit.REFUSES_STREAM, Habit.GOES_AWAY_FIRST]
    return habits


def plan_fault(rng, route, download):
    side = rng.choice(list(Side))
    share = rng.choice([0, 0.999999, round(rng.uniform(0, 0.99), 3), round(rng.uniform(0, 0.99), 3)])
    delay = rng.choice([0, 0.03])
    if side is Side.CALLER and rng.random() < 0.1:
        return Fault(side, rng.choice([Kind.CLOSE, Kind.RESET, Kind.SILENCE]), Phase.OPENING, share, delay)
    kinds = possible_caller_faults(route) if side is Side.CALLER else possible_origin_faults(route, download)
    # Those that wait for a time-out take the most time, so they are rarer.
    weights = [{Kind.SILENCE: 1, Kind.STALL: 2, Kind.CANCEL: 12}.get(kind, 4) for kind in kinds]
    phase = rng.choice([Phase.HEAD, Phase.BODY, Phase.BODY, Phase.READING])
    return Fault(side, rng.choices(kinds, weights)[0], phase, share, delay)


def possible_caller_faults(route):
    kinds = [Kind.STALL, Kind.PAUSE]
    if route.payload is Payload.HTTP2:
        kinds += [Kind.CANCEL, Kind.GOAWAY]
    has_tls = route.has_inner_tls or route.uses_tls_listener
    return kinds + possible_connection_faults(route, has_tls, ends_at_close=route.is_relay)


def possible_origin_faults(route, download):
    kinds = [Kind.STALL, Kind.PAUSE]
    if route.host.service is Service.HTTP2 and not route.is_relay:
        kinds += [Kind.CANCEL, Kind.GOAWAY]
        if not route.host.is_unsteady:
            return kinds
    has_tls = route.host.service is not Service.CLEARTEXT
    return kinds + possible_connection_faults(route, has_tls, download.framing is Framing.UNTIL_CLOSE)


def possible_connection_faults(route, has_tls, ends_at_close):
    """Leaves out the closes that nobody could tell from the end of the message."""
    kinds = [Kind.RESET, Kind.SILENCE]
    if has_tls:
        kinds.append(Kind.ALERT)
    if has_tls and not ends_at_close:
        kinds.append(Kind.CLOSE_NOTIFY)
    # A relay passes a missing close_notify on as such, which takes TLS on both sides.
    shows_truncation = route.has_inner_tls if route.is_relay else has_tls
    if shows_truncation or not ends_at_close:
        kinds.append(Kind.CLOSE)
    return kinds
