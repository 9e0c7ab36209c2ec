"""Sends and receives one message, for either side and any protocol, and commits the planned fault."""

import asyncio

from plan import HARMLESS_FAULTS, TIMEOUT, Kind, Phase
from records import Ending
from wire import Cut

PAUSE_SECONDS = 0.3


def begin_sending(stream, head, framing, body, fault):
    """Returns a task, whose result is whether all of the message left."""
    stream.prepare(head, framing, body)
    return asyncio.create_task(send(stream, fault))


async def send(stream, fault):
    try:
        if fault and fault.phase in (Phase.HEAD, Phase.BODY):
            await stream.send_until(fault)
            if fault.kind is Kind.STALL:
                return False
            await commit(stream, fault)
        await stream.send_rest()
    except Cut:
        return False
    return True


async def receive(view, expected, record, fault, is_slow):
    """Compares each byte with the one that was sent, and notes in `view` how the body ended."""
    if fault and fault.phase is not Phase.READING:
        fault = None
    pieces = view.stream.read_body()
    try:
        if is_slow:
            await asyncio.sleep(PAUSE_SECONDS)
        while True:
            if fault and view.received >= int(fault.share * len(expected)):
                await commit(view.stream, fault)
                fault = None
            piece = await anext(pieces, None)
            if piece is None:
                break
            if piece != expected[view.received : view.received + len(piece)]:
                record.fail("a body was altered", f"after byte {view.received} came {piece[:60]!r}")
                raise Cut("altered")
            view.received += len(piece)
        view.ending = Ending.WHOLE
    except Cut as cut:
        note_cut(view, cut)


def note_cut(view, cut):
    view.ending = Ending.CUT
    view.cut_reason = str(cut)


async def commit(stream, fault):
    """Raises Cut if this side cannot go on after the fault."""
    if fault.kind is Kind.PAUSE:
        await asyncio.sleep(PAUSE_SECONDS)
    elif fault.kind is Kind.STALL:
        await asyncio.sleep(TIMEOUT + 1)
    else:
        if fault.delay:
            await asyncio.sleep(fault.delay)
        stream.commit(fault.kind)
        if fault.kind not in HARMLESS_FAULTS:
            raise Cut(f"its own {fault.kind.name}")


def stalls_sending(fault):
    """Such a side leaves its stream open, for the gateway to end."""
    return bool(fault and fault.kind is Kind.STALL and fault.phase is not Phase.READING)
