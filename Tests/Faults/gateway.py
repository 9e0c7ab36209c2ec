"""The real binary: setting it up, signalling it, and reading its log and its descriptors."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

from configuration import LISTENERS, configuration, listener_for
from plan import BOUND, CALLERS, HOSTS


class Stuck(Exception):
    """The gateway did not do something without which the run cannot go on."""


async def eventually(condition):
    """Returns whether the condition came to hold within the bound."""
    deadline = time.monotonic() + BOUND
    while not condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.05)
    return True


def reserve_port():
    """While this socket is open, only a server that asks for its port by number can have it."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation


def is_running(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def children(pid):
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{pid}\n" in status.read_text():
                found.append(int(status.parent.name))
    return found


class Gateway:
    def __init__(self, binary, folder, certificates, origin_ports):
        self.binary = binary
        self.folder = folder
        self.certificates = certificates
        self.origin_ports = origin_ports
        self.reservations = {name: reserve_port() for name in LISTENERS}
        self.ports = {name: held.getsockname()[1] for name, held in self.reservations.items()}
        self.environment = {name: value for name, value in os.environ.items() if name != "PINGATE_CONFIG"}
        self.log_path = folder / "gateway.log"
        self.log_path.touch()
        self.log = self.log_path.open("rb")
        self.unfinished_line = b""
        self.event_counts = Counter()
        self.last_events = {}
        # The supervisors that may still be running. The last one serves.
        self.pids = []
        self.is_listening = asyncio.Event()

    def port_for(self, route):
        return self.ports[listener_for(route)]

    def set_up(self):
        self.run("init")
        for caller in CALLERS:
            if caller.has_identity:
                self.run("identity", "import", caller.name, f"{caller.name}.pem", f"{caller.name}.key")
            if caller.password:
                self.run("keychain", "set", f"callers/{caller.name}", secret=caller.password)
        for host in HOSTS:
            if host.api_key:
                self.run("keychain", "set", f"keys/{host.name}", secret=host.api_key)
        self.configure()

    def run(self, *arguments, secret=""):
        command = [self.binary, *arguments]
        result = subprocess.run(
            command, cwd=self.folder, env=self.environment, input=secret, capture_output=True, text=True
        )
        if result.returncode:
            raise Stuck(f"pingate {' '.join(arguments)} failed: {result.stderr}")

    def configure(self, denied_host=None):
        draft = self.folder / "draft.yaml"
        draft.write_text(json.dumps(configuration(self.ports, self.origin_ports, denied_host), indent=2))
        draft.replace(self.folder / "pingate.yaml")

    # Signals

    async def start(self):
        async with self.logging("serving"):
            with self.log_path.open("ab") as log:
                process = subprocess.Popen(
                    [self.binary, "serve"], cwd=self.folder, env=self.environment, stdout=log, stderr=log
                )
            self.pids.append(process.pid)
        self.is_listening.set()

    async def reload(self, denied_host=None):
        async with self.logging("reloaded"):
            self.configure(denied_host)
            os.kill(self.pids[-1], signal.SIGHUP)

    async def hand_over(self):
        """Returns once the successor serves. Its predecessor then drains."""
        async with self.logging("handed-over"):
            os.kill(self.pids[-1], signal.SIGUSR2)
        self.pids.append(self.last_events["handed-over"]["pid"])

    def begin_stopping(self):
        self.is_listening.clear()
        os.kill(self.pids[-1], signal.SIGTERM)

    async def wait_for_drain(self):
        if not await eventually(lambda: not is_running(self.pids[0])):
            raise Stuck("a drain did not end")
        del self.pids[0]

    def kill(self):
        for supervisor in filter(is_running, self.pids):
            for pid in [supervisor, *children(supervisor)]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    # Observing

    @contextlib.asynccontextmanager
    async def logging(self, event):
        """Waits at the end of the block until the event has been logged once more."""
        earlier = self.count_events()[event]
        yield
        if not await eventually(lambda: self.count_events()[event] > earlier):
            raise Stuck(f"the gateway did not log {event}")

    def count_events(self):
        *lines, self.unfinished_line = (self.unfinished_line + self.log.read()).split(b"\n")
        for line in lines:
            with contextlib.suppress(ValueError):
                entry = json.loads(line)
                self.event_counts[entry["event"]] += 1
                self.last_events[entry["event"]] = entry
        return self.event_counts

    def processes(self):
        return [self.pids[-1], *children(self.pids[-1])]

    def descriptors(self):
        """How many of each kind the gateway's processes have open. Only root may look."""
        kinds = Counter()
        if os.geteuid() != 0:
            return kinds
        for pid in self.processes():
            for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                with contextlib.suppress(FileNotFoundError):
                    kinds[os.readlink(descriptor).partition(":")[0]] += 1
        return kinds
