"""Sends seeded requests through the gateway by every way in and protocol, with faults at random points.

It fails if a request hangs, a cut message looks whole, a body is altered, a POST arrives twice, an
identity, secret or login serves another caller, an undisturbed request is lost, or the gateway's descriptors
do not return.
"""

import argparse
import asyncio
import itertools
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from certificates import Certificates
from configuration import WORKERS
from gateway import Gateway, Stuck
from origin import Origin
from plan import HOSTS, plan_session
from records import Ledger
from rounds import Round
from verdict import Report

ROUND_SIZE = 10_000
# Each worker keeps up to eight pipes for its next passthroughs.
SPARE_PIPE_ENDS = WORKERS * 8 * 2


def parse_arguments():
    parser = argparse.ArgumentParser(prog="Tests/Faults", description=__doc__)
    parser.add_argument("binary", type=Path, help="the pingate to test")
    parser.add_argument("--requests", type=int, default=2000, help="at least this many are made")
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    parser.add_argument("--session", type=int, help="repeat only this session, without reloads and drains")
    return parser.parse_args()


def sessions_of(arguments):
    numbers = itertools.count() if arguments.session is None else itertools.repeat(arguments.session)
    return (plan_session(arguments.seed, number) for number in numbers)


async def run(arguments, folder, report):
    ledger = Ledger()

    def note_own_error(_, context):
        error = context.get("exception")
        particulars = "".join(traceback.format_exception(error)) if error else context["message"]
        ledger.fail("the test itself went wrong", particulars)

    loop = asyncio.get_running_loop()
    loop.set_exception_handler(note_own_error)
    loop.add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    certificates = Certificates(folder)
    origins = [Origin(host, certificates, ledger, arguments.seed) for host in HOSTS]
    for origin in origins:
        await origin.start()
    origin_ports = {origin.host: origin.port for origin in origins}
    gateway = Gateway(arguments.binary.resolve(), folder, certificates, origin_ports)
    try:
        gateway.set_up()
        await gateway.start()
        await run_rounds(arguments, gateway, origins, ledger, report)
    except Stuck as error:
        # The requests that are under way cannot be judged.
        ledger.records.clear()
        ledger.fail("the run could not go on", str(error))
    finally:
        gateway.kill()
    if b"secret-of-" in gateway.log_path.read_bytes():
        ledger.fail("a secret is in the gateway's log")
    report.take(ledger)


async def run_rounds(arguments, gateway, origins, ledger, report):
    started = time.monotonic()
    resting_descriptors = gateway.descriptors() + Counter(pipe=SPARE_PIPE_ENDS)
    sessions = sessions_of(arguments)
    while ledger.count < arguments.requests:
        size = min(ROUND_SIZE, arguments.requests - ledger.count)
        is_operated = arguments.session is None
        await Round(gateway, origins, ledger, arguments.seed).run(
            sessions, size, is_operated, resting_descriptors
        )
        report.take(ledger)
        print(f"{ledger.count} requests after {time.monotonic() - started:.0f} s", flush=True)


def main():
    arguments = parse_arguments()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    print(f"seed {arguments.seed}", flush=True)
    if os.geteuid() != 0:
        print("Descriptors are not checked, since only root can list the gateway's.")
    options = f"--seed {arguments.seed} --requests {arguments.requests}"
    report = Report(f"{sys.executable} -B {sys.argv[0]} {arguments.binary} {options}")
    folder = Path(tempfile.mkdtemp(prefix="pingate-faults-"))
    asyncio.run(run(arguments, folder, report))
    report.summarize()
    if report.failures:
        sys.exit(f"The gateway's configuration and log are in {folder}")
    shutil.rmtree(folder)


main()
