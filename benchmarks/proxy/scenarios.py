"""The scenarios that every proxy is put through."""

import json
import re
import select
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from servers import BODIES, GIB, MIB, MTLS_PORT, OPEN_PORT, RELAY_PORT, Origin, Result, Role, run
from subjects import Pingate, Route, Setup, Subject


@dataclass
class Trial:
    """One subject, in one role, in front of one origin."""

    subject: Subject
    origin: Origin
    role: Role
    seconds: float

    @property
    def route(self) -> Route:
        return self.subject.routes[self.role]

    @contextmanager
    def metered(self, result: Result) -> Iterator[None]:
        accepted, cpu = self.origin.accepted(), self.subject.cpu_seconds()
        yield
        result["cpu_s"] = self.subject.cpu_seconds() - cpu
        result["busy"] = result["cpu_s"] / self.seconds
        result["upstream_dials"] = self.origin.accepted() - accepted - 1

    def load(
        self, body: str, flags: str, during: Callable[[], Result] = dict, is_direct: bool = False
    ) -> Result:
        """Runs the load generator, and calls `during` as its timed window opens."""
        lab, opaque = self.subject.lab, is_direct or self.role == "passthrough"
        route = Route("tls", OPEN_PORT) if is_direct else self.route
        command = [
            *(lab / "load", "--mode", route.mode, "--port", route.port),
            *("--scheme", route.scheme, "--origin", OPEN_PORT if opaque else MTLS_PORT),
            *("--ca", lab / ("root.crt" if opaque else "proxy-ca.crt")),
            *("--path", f"/{body}", "--length", BODIES[body], "--seconds", self.seconds),
            *("--sync", *flags.split()),
        ]
        result: Result = {}
        words, pipe = [str(word) for word in command], subprocess.PIPE
        with subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True) as load:
            assert load.stdin and load.stdout
            if load.stdout.readline() != "start\n":
                raise RuntimeError("the load generator did not start")
            with self.metered(result):
                print(file=load.stdin, flush=True)
                result |= during()
                load.stdout.readline()
            result |= self.subject.memory()
            print(file=load.stdin, flush=True)
            return result | dict(json.loads(load.stdout.readline()))


def per_request(result: Result) -> Result:
    if requests := result["requests"]:
        result["cpu_us_per_request"] = result["cpu_s"] * 1e6 / requests
    return result


def keepalive(trial: Trial) -> Result:
    return per_request(trial.load("small", "--connections 64"))


def delay(trial: Trial) -> Result:
    """What the subject adds to a request's time at a steady rate, against calling the origin directly."""
    flags = "--connections 8 --rate 500"
    direct, result = trial.load("small", flags, is_direct=True), trial.load("small", flags)
    added = {f"added_{p}_us": (result[f"{p}_ms"] - direct[f"{p}_ms"]) * 1000 for p in ("p50", "p99")}
    return per_request(result | added)


def connect(trial: Trial) -> Result:
    return per_request(trial.load("small", "--connections 16 --fresh"))


def resume(trial: Trial) -> Result:
    result = per_request(trial.load("small", "--connections 16 --fresh --resume"))
    return result | {"resumed_share": result["resumed"] / max(result["handshakes"], 1)}


def bulk(trial: Trial) -> Result:
    result = trial.load("large", "--connections 4")
    if result["bytes"]:
        result["cpu_s_per_gib"] = result["cpu_s"] * GIB / result["bytes"]
    return result | {"mib_per_s": result["bytes_per_s"] / MIB}


def settled_heap(trial: Trial) -> float:
    """Serves a few clients first, so that one-off allocations are not counted as growth."""
    Trial(trial.subject, trial.origin, trial.role, 0.01).load("small", "--connections 4 --hold")
    return trial.subject.memory()["heap_mib"]


def idle(trial: Trial) -> Result:
    before = settled_heap(trial)
    result = trial.load("small", "--connections 5000 --hold")
    if result["held"]:
        result["kib_per_connection"] = (result["heap_mib"] - before) * 1024 / result["held"]
    return result


def open_tunnel(proxy: socket.socket) -> None:
    target = f"localhost:{MTLS_PORT}"
    proxy.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := proxy.recv(1)):
        head += byte


def relay(client: socket.socket, route: Route) -> None:
    with client, socket.create_connection(("127.0.0.1", route.port), 10) as proxy, suppress(OSError):
        if route.mode == "connect":
            open_tunnel(proxy)
        for end in (client, proxy):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while ready := select.select([client, proxy], [], [], 10)[0]:
            for end in ready:
                if not (data := end.recv(1 << 16)):
                    return
                (proxy if end is client else client).sendall(data)


@contextmanager
def tls_port(route: Route, always_relays: bool) -> Iterator[int]:
    """Yields a port that takes TLS directly, adding the CONNECT that h2load cannot send."""
    if route.mode == "tls" and not always_relays:
        yield route.port
        return

    def accept(listener: socket.socket) -> None:
        with suppress(OSError):
            while client := listener.accept()[0]:
                threading.Thread(target=relay, args=(client, route), daemon=True).start()

    with socket.create_server(("127.0.0.1", RELAY_PORT)) as listener:
        threading.Thread(target=accept, args=(listener,), daemon=True).start()
        try:
            yield RELAY_PORT
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def h2(trial: Trial, always_relays: bool = False) -> Result:
    """Eight connections of eight streams. Their handshakes fall inside the window."""
    log = trial.subject.home / "h2load.log"
    log.unlink(missing_ok=True)  # h2load appends
    result: Result = {}
    with tls_port(trial.route, always_relays) as port:
        command = (
            *("h2load", "-c8", "-m8", "--npn-list=h2,http/1.1", "--groups=X25519"),
            *("--tls13-ciphers=TLS_AES_128_GCM_SHA256", f"--connect-to=127.0.0.1:{port}"),
            f"https://localhost:{MTLS_PORT}/small",
        )
        if "Application protocol: h2" not in run(*command, "-n256"):
            raise RuntimeError(f"{trial.subject.program} did not negotiate HTTP/2")
        with trial.metered(result):
            output = run(*command, f"-D{trial.seconds * 1000:.0f}ms", f"--log-file={log}")
    rows = [line.split() for line in log.read_text().splitlines()]
    micros = sorted(int(row[2]) for row in rows if row[1] == "200")
    failed, data = map(int, re.findall(r"(?s)(\d+) failed.*\((\d+)\) data", output)[0])
    result |= {
        "requests": len(micros),
        "rps": len(micros) / trial.seconds,
        "p99_ms": micros[len(micros) * 99 // 100] / 1000 if micros else 0,
        "errors": max(failed, len(rows) - len(micros), len(micros) - data // BODIES["small"]),
    }
    return per_request(result | trial.subject.memory())


def reload(trial: Trial, flags: str) -> Result:
    def signal_subject() -> Result:
        time.sleep(trial.seconds / 4)
        assert trial.subject.reload_signal
        trial.subject.process.send_signal(trial.subject.reload_signal)
        return {}

    return trial.load("small", flags, signal_subject)


def restart(trial: Trial) -> Result:
    def restart_origin() -> Result:
        time.sleep(trial.seconds / 4)
        stopped = time.monotonic()
        trial.origin.stop()
        trial.origin.start()
        return {"stopped_at": stopped, "started_at": time.monotonic()}

    result = trial.load("small", "--connections 64", restart_origin)
    del result["upstream_dials"]  # the origin's counter was reset
    return result | {
        "outage_ms": (result["started_at"] - result["stopped_at"]) * 1000,
        "recovery_ms": max(0, result["last_error_at"] - result["started_at"]) * 1000,
    }


def slow_reader(trial: Trial) -> Result:
    before = settled_heap(trial)
    result = trial.load("large", "--connections 4 --read-rate 100000")
    return result | {"growth_mib": result["heap_mib"] - before}


def untrusted(trial: Trial) -> Result:
    """Proves that upstream verification is on: no request may succeed."""
    trial.origin.stop()
    trial.origin.identity = "proxy-leaf.pem"
    trial.origin.start()
    return trial.load("small", "--connections 1")


@dataclass(frozen=True)
class Scenario:
    role: Role
    measure: Callable[[Trial], Result]
    columns: str  # the first is the headline
    reloads: bool = False
    is_for_peers: bool = True
    setup: Setup = field(default_factory=Setup)

    def suits(self, subject: type[Subject]) -> bool:
        if not self.is_for_peers and subject is not Pingate:
            return False
        return self.role in subject.routes and (not self.reloads or bool(subject.reload_signal))


RATE = "cpu_us_per_request rps p99_ms busy upstream_dials rss_mib pss_mib errors"
VOLUME = "cpu_s_per_gib mib_per_s busy rss_mib pss_mib errors"
LOSS = "errors errors_dial errors_tls errors_status errors_stale errors_cut errors_stalled requests"
DELAY = "added_p50_us added_p99_us rps cpu_us_per_request errors"

DEPLOYED = Setup(is_deployed=True)
WITH_RULES = Setup(is_deployed=True, request_entries=100, trace_percent=1)

BENCHMARKS = {
    "deployed": Scenario("deployed", keepalive, RATE, setup=DEPLOYED),
    "deployed-rules": Scenario("deployed", keepalive, RATE, is_for_peers=False, setup=WITH_RULES),
    "delay": Scenario("deployed", delay, DELAY, setup=DEPLOYED),
    "keepalive": Scenario("intercept", keepalive, RATE),
    "connect": Scenario("intercept", connect, RATE),
    "resume": Scenario("intercept", resume, f"{RATE} resumed_share"),
    "bulk": Scenario("intercept", bulk, VOLUME),
    "originate": Scenario("originate", keepalive, RATE),
    "passthrough": Scenario("passthrough", bulk, VOLUME),
    "idle": Scenario("intercept", idle, "kib_per_connection held rss_mib pss_mib errors"),
    "h2": Scenario("h2", h2, RATE),
}
SCENARIOS = BENCHMARKS | {
    # The requests of `keepalive`, relayed without being decrypted: the kernel's share.
    "unopened": Scenario("passthrough", keepalive, RATE),
    "h2-relayed": Scenario("h2", lambda t: h2(t, always_relays=True), RATE),
    "reload": Scenario("intercept", lambda t: reload(t, "--connections 64"), LOSS, reloads=True),
    "reload-connect": Scenario(
        "intercept", lambda t: reload(t, "--connections 16 --fresh"), LOSS, reloads=True
    ),
    "restart": Scenario("intercept", restart, f"{LOSS} outage_ms recovery_ms"),
    "slow-reader": Scenario("intercept", slow_reader, "growth_mib rss_mib errors"),
    "untrusted": Scenario("intercept", untrusted, "requests errors errors_status errors_tls"),
}
