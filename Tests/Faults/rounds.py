"""A round: callers make requests while an operator reloads and drains, and then all must come to rest."""

import asyncio
import itertools
import random
import time

from caller import SessionCaller
from gateway import eventually
from plan import DRAIN_TIMEOUT, HOSTS
from wire import Wire

CONCURRENT_SESSIONS = 48
REQUESTS_BETWEEN_RELOADS = 250
# A timer that is this many seconds late shows that the gateway's time-outs may have run out unfairly.
LATENESS = 0.75


class Round:
    def __init__(self, gateway, origins, ledger, seed):
        self.gateway = gateway
        self.origins = origins
        self.ledger = ledger
        self.first = ledger.count
        self.rng = random.Random(f"{seed}/operator/{self.first}")
        self.processes = gateway.processes()

    async def run(self, sessions, size, is_operated, resting_descriptors):
        """Runs sessions from the iterator until they have `size` requests."""
        watching = asyncio.create_task(self.watch_for_lateness())
        planned = 0

        async def call():
            nonlocal planned
            while planned < size:
                session = next(sessions)
                planned += len(session.requests)
                await SessionCaller(session, self.gateway, self.ledger).run()

        operator = [self.operate(size)] if is_operated else []
        await asyncio.gather(*operator, *(call() for _ in range(CONCURRENT_SESSIONS)))
        await self.come_to_rest(resting_descriptors)
        watching.cancel()

    async def watch_for_lateness(self):
        while True:
            before = time.monotonic()
            await asyncio.sleep(0.1)
            seconds = time.monotonic() - before
            if seconds > LATENESS:
                self.ledger.disturb("the machine was overloaded", seconds + 1, after=-seconds)

    # The operator

    async def operate(self, size):
        """Drains early, so that what leaks in the rest of the round stays in the process that is examined."""
        steps = [(size // 10, self.hand_over), (size // 3, self.restart)]
        steps += zip(range(50, size, REQUESTS_BETWEEN_RELOADS), itertools.repeat(self.reload))
        for count, step in sorted(steps, key=lambda pair: pair[0]):
            while self.ledger.count - self.first < count:
                await asyncio.sleep(0.02)
            await step()

    async def reload(self):
        """Denies one host for a moment, which cuts its streams. The others must not notice."""
        host = self.rng.choice([host for host in HOSTS if host.is_unsteady])
        denial = self.ledger.disturb("a reload denied its host", host=host)
        await self.gateway.reload(denied_host=host)
        await self.gateway.reload()
        denial.end = time.monotonic() + 1

    async def hand_over(self):
        self.check_processes()
        deadline = self.ledger.disturb("a drain ran out of time", after=DRAIN_TIMEOUT)
        await self.gateway.hand_over()
        await self.gateway.wait_for_drain()
        deadline.end = time.monotonic()
        self.processes = self.gateway.processes()

    async def restart(self):
        self.check_processes()
        deadline = self.ledger.disturb("a drain ran out of time", after=DRAIN_TIMEOUT)
        gap = self.ledger.disturb("the gateway was stopping", spares_arrived=True)
        self.gateway.begin_stopping()
        await self.gateway.wait_for_drain()
        deadline.end = time.monotonic()
        await self.gateway.start()
        gap.end = time.monotonic()
        self.processes = self.gateway.processes()

    # Checks of the gateway as a whole

    def check_processes(self):
        if self.gateway.processes() != self.processes:
            self.ledger.fail("a process of the gateway died", f"see {self.gateway.log_path}")

    async def come_to_rest(self, resting_descriptors):
        def surplus():
            return self.gateway.descriptors() - resting_descriptors

        if not await eventually(lambda: not surplus()):
            self.ledger.fail("descriptors did not return", f"still open: {dict(surplus())}")
        await eventually(lambda: not any(origin.open_requests for origin in self.origins))
        self.check_processes()
        for wire in list(Wire.open_wires):
            wire.reset()
