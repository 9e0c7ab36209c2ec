"""What the callers and the origins saw. They share one process, so an origin finds a plan by its number."""

import math
import random
import time
from dataclasses import dataclass, field

from plan import Choice, Host, Request

NOISE = random.Random(0).randbytes(2_000_000)

Ending = Choice("Ending", "OPEN WHOLE CUT")


@dataclass
class View:
    """One side's view of one attempt at a request."""

    stream: object = field(default=None, repr=False)
    status: str | None = None
    received: int = 0
    # How the message from the other side ended.
    ending: Ending = Ending.OPEN
    cut_reason: str | None = None
    # The gateway's own answer, if it gave one in place of the origin's.
    refusal: str | None = None

    @property
    def has_sent_all(self):
        return bool(self.stream and self.stream.has_sent_all)

    @property
    def is_connection_broken(self):
        """Whether this side broke the connection on purpose, for this request or another."""
        return bool(self.stream and self.stream.wire.fault)


@dataclass
class Record:
    number: int
    session: int
    plan: Request
    started: float = field(default_factory=time.monotonic)
    ended: float = math.inf
    # Tells the connections of callers apart.
    connection: object = None
    caller: View = field(default_factory=View)
    # One for each time that an origin took the request on.
    arrivals: list[View] = field(default_factory=list)
    was_turned_away: bool = False
    # Whether it was sent on a connection whose origin was stalling over the request before.
    has_waited_behind_stall: bool = False
    # Broken promises, as pairs of a heading and the particulars.
    failures: list[tuple[str, str]] = field(default_factory=list)

    @property
    def upload(self):
        return noise(2 * self.number, self.plan.upload.size)

    @property
    def download(self):
        return noise(2 * self.number + 1, self.plan.download.size)

    def fail(self, heading, particulars=""):
        self.failures.append((heading, particulars))


def noise(number, size):
    start = number * 7919 % 1_000_003
    return NOISE[start : start + size]


@dataclass
class Disturbance:
    """A time during which a request may fail through no fault of its own or the gateway's."""

    cause: str
    start: float
    end: float
    # None if it concerns every host.
    host: Host | None
    # If true, it cannot explain the failure of a request that had already reached its origin.
    spares_arrived: bool

    def explains(self, record):
        if self.host not in (None, record.plan.route.host) or (self.spares_arrived and record.arrivals):
            return False
        return record.started <= self.end and self.start <= record.ended


class Ledger:
    def __init__(self):
        self.count = 0
        self.records = {}
        self.disturbances = []
        # Broken promises that belong to no one request, in the same form as a record's.
        self.failures = []

    def begin(self, session, plan):
        self.count += 1
        self.records[self.count] = Record(self.count, session, plan)
        return self.records[self.count]

    def disturb(self, cause, seconds=math.inf, after=0, host=None, spares_arrived=False):
        start = time.monotonic() + after
        self.disturbances.append(Disturbance(cause, start, start + seconds, host, spares_arrived))
        return self.disturbances[-1]

    def fail(self, heading, particulars=""):
        self.failures.append((heading, particulars))
