"""The scenarios for pingate alone: many hosts, many workers, many connections and a long time."""

import http.client
import os
import signal
import ssl
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from scenarios import RATE, Scenario, Trial, h2, keepalive, per_request, settled_heap
from servers import (
    BODIES,
    GIB,
    LOAD_CPU,
    MIB,
    MTLS_PORT,
    PROXY_PORT,
    SUBJECT_CPU,
    Result,
    Role,
)
from subjects import Pingate, Setup


def tunnel(host: str, context: ssl.SSLContext) -> http.client.HTTPSConnection:
    connection = http.client.HTTPSConnection("127.0.0.1", PROXY_PORT, context=context, timeout=60)
    connection.set_tunnel(host, MTLS_PORT)
    return connection


def call(host: str, context: ssl.SSLContext, body: str = "small") -> http.client.HTTPSConnection:
    connection = tunnel(host, context)
    connection.request("GET", f"/{body}")
    return connection


def fetch(host: str, context: ssl.SSLContext, body: str = "small") -> http.client.HTTPSConnection:
    connection = call(host, context, body)
    if len(connection.getresponse().read()) != BODIES["small"]:
        raise RuntimeError(f"{host} gave the wrong body")
    return connection


def trusting(trial: Trial) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=trial.subject.lab / "proxy-ca.crt")
    context.set_ecdh_curve("X25519")  # as the load generator does, whatever the system prefers
    return context


def first_visit(trial: Trial) -> Result:
    """Each host costs a minted certificate, a verified handshake with the origin and two signatures."""
    context, result = trusting(trial), Result(requests=1000, errors=0)
    fetch("localhost", context).close()
    with trial.metered(result):
        for number in range(result["requests"]):
            fetch(f"host{number}.bench.test", context).close()
    return per_request(result | trial.subject.memory())


def idle_hosts(trial: Trial) -> Result:
    """What a visited host keeps once its origin has closed. The first thousand fill the bounded caches."""
    context, heaps = trusting(trial), []
    for hosts in (range(1000), range(1000, 4000)):
        for number in hosts:
            fetch(f"host{number}.bench.test", context, "last").close()
        time.sleep(1)
        heaps.append(trial.subject.memory()["heap_mib"])
    return {"kib_per_host": (heaps[1] - heaps[0]) * 1024 / 3000, "heap_mib": heaps[1]}


def two_workers(trial: Trial) -> Result:
    """Compare with `keepalive`. With only two cores, the second worker shares the load generator's."""
    subject = Pingate(trial.subject.lab)
    subject.workers, subject.cpus = 2, f"{SUBJECT_CPU},{max(SUBJECT_CPU - 1, LOAD_CPU)}"
    trial.subject.stop()
    with subject.running():
        return keepalive(Trial(subject, trial.origin, trial.role, trial.seconds))


def crowd(trial: Trial) -> Result:
    """The heap's growth at 5,000, 10,000 and 15,000 idle connections, and once they have gone."""
    before, context = settled_heap(trial), trusting(trial)
    result: Result = {"errors": 0}
    with ExitStack() as held:
        for thousands in (5, 10, 15):
            for _ in range(5000):
                held.callback(fetch("localhost", context).close)
            result[f"mib_at_{thousands}k"] = trial.subject.memory()["heap_mib"] - before
    time.sleep(5)
    return result | {"mib_after": trial.subject.memory()["heap_mib"] - before}


def huge_body(trial: Trial) -> Result:
    before, peak, total = settled_heap(trial), 0.0, 0
    response, space = call("localhost", trusting(trial), "huge").getresponse(), bytearray(64 * MIB)
    while count := response.readinto(space):
        total += count
        peak = max(peak, trial.subject.memory()["heap_mib"] - before)
    return {"growth_mib": peak, "gib": total / GIB, "errors": int(total != BODIES["huge"])}


def slow_sender(trial: Trial) -> Result:
    """A body of 10 MB, in 1,000 pieces over ten seconds, which the origin reads whole before it answers."""
    before, growth = settled_heap(trial), []

    def pieces() -> Iterator[bytes]:
        for _ in range(10):
            for _ in range(100):
                yield bytes(10_000)
                time.sleep(0.01)
            growth.append(trial.subject.memory()["heap_mib"] - before)

    connection = tunnel("localhost", trusting(trial))
    connection.request("GET", "/sink", pieces())
    return {"growth_mib": max(growth), "errors": int(connection.getresponse().status != 200)}


def refusals(trial: Trial) -> Result:
    deadline, context, result = (
        time.monotonic() + trial.seconds,
        trusting(trial),
        Result(requests=0, errors=0),
    )
    while time.monotonic() < deadline:
        try:
            call(f"denied{result['requests'] % 50}.test", context).close()
            result["errors"] += 1
        except OSError as error:
            result["errors"] += "403 denied" not in str(error)
        result["requests"] += 1
        time.sleep(0.01)
    return result


def soak(trial: Trial) -> Result:
    """Every kind of traffic at once, for 300 times --seconds, with a reload every ten seconds."""

    def as_role(role: Role) -> Trial:
        return Trial(trial.subject, trial.origin, role, 10)

    mix: list[Callable[[], Result]] = [
        lambda: as_role("intercept").load("small", "--connections 16"),
        lambda: as_role("intercept").load("small", "--connections 4 --fresh"),
        lambda: as_role("intercept").load("large", "--connections 1"),
        lambda: as_role("originate").load("small", "--connections 8"),
        lambda: as_role("passthrough").load("large", "--connections 1"),
        lambda: h2(as_role("h2")),
        lambda: refusals(as_role("intercept")),
    ]
    deadline, samples = time.monotonic() + 300 * trial.seconds, []
    result: Result = {"requests": 0, "errors": 0}
    with ThreadPoolExecutor(len(mix)) as pool:
        while time.monotonic() < deadline:
            running = [pool.submit(traffic) for traffic in mix]
            time.sleep(5)
            trial.subject.process.send_signal(signal.SIGHUP)
            for total in ("requests", "errors"):
                result[total] += sum(future.result()[total] for future in running)
            descriptors = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in trial.subject.tree())
            samples.append((trial.subject.memory()["heap_mib"], descriptors))
    # The second fifth, when pools and caches have filled, against the last.
    fifth = max(len(samples) // 5, 1)
    for name, window in (("early", samples[fifth : 2 * fifth] or samples), ("late", samples[-fifth:])):
        result[f"{name}_mib"] = statistics.median(heap for heap, _ in window)
        result[f"{name}_descriptors"] = statistics.median(count for _, count in window)
    return result


VISIT = "cpu_us_per_request upstream_dials pss_mib errors"
FIRST_VISITS = {
    name: Scenario("intercept", first_visit, VISIT, is_for_peers=False, setup=setup)
    for name, setup in (
        ("first-visit", Setup()),
        ("first-visit-rsa", Setup(identity="rsa-client.pem")),
        ("first-visit-10k", Setup(keychain_items=9_990)),  # A keychain holds 10,000 at most.
    )
}
ENDURANCE = FIRST_VISITS | {
    name: Scenario("intercept", measure, columns, is_for_peers=False)
    for name, measure, columns in (
        ("two-workers", two_workers, RATE),
        ("crowd", crowd, "mib_at_5k mib_at_10k mib_at_15k mib_after"),
        ("idle-hosts", idle_hosts, "kib_per_host heap_mib"),
        ("huge-body", huge_body, "growth_mib gib errors"),
        ("slow-sender", slow_sender, "growth_mib errors"),
        ("soak", soak, "late_mib early_mib late_descriptors early_descriptors requests errors"),
    )
}
