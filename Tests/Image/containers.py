"""Runs images under runc as a container engine would: read-only, with no capability, and under seccomp."""

import json
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[2]
# The default profile of buildah and podman, which is derived from Docker's.
SECCOMP_PROFILE = Path("/usr/share/containers/seccomp.json")
CPU_PERIOD = 100_000


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    if done.returncode != 0:
        raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def wait_until(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not holds():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.1)


@dataclass
class Mount:
    source: Path
    target: str
    is_read_only: bool = True


@dataclass
class Service:
    """What to run. The image supplies whatever is left out."""

    image: str
    command: list[str] | None = None
    user: str | None = None
    groups: list[int] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    mounts: list[Mount] = field(default_factory=list)
    cpus: float | None = None


class Host(ExitStack):
    """A folder and a network namespace with only loopback. Closing it removes them and their containers."""

    def __init__(self, addresses: dict[str, str]) -> None:
        """`addresses` has the address of each name that the containers can resolve."""
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="pingate-image-")))
        self.network = self.folder.name
        run("ip", "netns", "add", self.network)
        self.callback(run, "ip", "netns", "delete", self.network)
        run("ip", "-n", self.network, "link", "set", "lo", "up")
        for address in addresses.values():
            run("ip", "-n", self.network, "address", "add", address, "dev", "lo")
        self.hosts = self.folder / "hosts"
        self.hosts.write_text("".join(f"{address} {name}\n" for name, address in addresses.items()))


class Container:
    def __init__(self, host: Host, service: Service) -> None:
        self.name = f"pingate-test-{uuid.uuid4().hex[:12]}"
        run("buildah", "from", "--pull-never", "--name", self.name, service.image)
        host.callback(run, "buildah", "rm", self.name)
        self.root = Path(run("buildah", "mount", self.name).strip())
        self.image = json.loads(run("buildah", "inspect", self.name))["Docker"]["config"]
        bundle = host.folder / self.name
        bundle.mkdir()
        run("runc", "spec", "--bundle", bundle)
        defaults = json.loads((bundle / "config.json").read_text())
        (bundle / "config.json").write_text(json.dumps(self._specification(defaults, host, service)))
        self._log = bundle / "log"
        with self._log.open("w") as log:
            command = ["runc", "run", "--bundle", str(bundle), self.name]
            self._runc = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        host.callback(self._remove)

    @property
    def log(self) -> str:
        return self._log.read_text()

    def execute(self, *command: str, given: str = "") -> subprocess.CompletedProcess[str]:
        """As `docker exec`, with both outputs in `stdout`."""
        return subprocess.run(
            ["runc", "exec", self.name, *command],
            input=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )

    def succeed(self, *command: str, given: str = "") -> str:
        done = self.execute(*command, given=given)
        if done.returncode != 0:
            raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stdout}\n{self.log}")
        return done.stdout

    def wait_for(self, *command: str) -> None:
        """Waits until the command succeeds in the container."""

        def succeeds() -> bool:
            if self._runc.poll() is not None:
                raise AssertionError(f"the container ended:\n{self.log}")
            return self.execute(*command).returncode == 0

        wait_until(" ".join(command), succeeds)

    def wait_until_healthy(self) -> None:
        self.wait_for(*self.image["Healthcheck"]["Test"][1:])

    def wait_for_port(self, port: int) -> None:
        self.wait_for("bash", "-c", f": </dev/tcp/127.0.0.1/{port}")

    def finish(self) -> str:
        """Waits for a successful end, and returns the log."""
        status = self._runc.wait(timeout=300)
        if status != 0:
            raise AssertionError(f"the container ended with {status}:\n{self.log}")
        return self.log

    def stop(self) -> str:
        run("runc", "kill", self.name, "TERM")
        return self.finish()

    def _remove(self) -> None:
        if self._runc.poll() is None:
            subprocess.run(["runc", "kill", self.name, "KILL"], check=False)
        self._runc.wait(timeout=60)

    def _specification(self, spec: dict[str, Any], host: Host, service: Service) -> dict[str, Any]:
        """`runc spec` already asks for a read-only root, new namespaces and no new privileges."""
        user, group = self._identifiers(service.user or self.image["User"])
        spec["root"]["path"] = str(self.root)
        spec["process"].update(
            terminal=False,
            args=service.command or self.image["Entrypoint"] + self.image["Cmd"],
            env=self.image["Env"] + [f"{name}={value}" for name, value in service.environment.items()],
            user={"uid": user, "gid": group, "additionalGids": service.groups},
            capabilities={},
        )
        spec["mounts"].append({"destination": "/tmp", "type": "tmpfs", "options": ["nosuid", "noexec"]})
        for mount in [Mount(host.hosts, "/etc/hosts"), *service.mounts]:
            options = ["bind", "ro" if mount.is_read_only else "rw"]
            spec["mounts"].append(
                {"destination": mount.target, "source": str(mount.source), "options": options}
            )
        for namespace in spec["linux"]["namespaces"]:
            if namespace["type"] == "network":
                namespace["path"] = f"/run/netns/{host.network}"
        if service.cpus:
            spec["linux"]["resources"]["cpu"] = {
                "quota": int(service.cpus * CPU_PERIOD),
                "period": CPU_PERIOD,
            }
        profile = json.loads(SECCOMP_PROFILE.read_text())
        profile["syscalls"] = [rule for rule in profile["syscalls"] if "caps" not in rule["includes"]]
        spec["linux"]["seccomp"] = profile
        return spec

    def _identifiers(self, user: str) -> tuple[int, int]:
        """From `UID:GID`, or a name in the image's /etc/passwd."""
        if ":" in user:
            numbers = user.split(":")
        else:
            accounts = [line.split(":") for line in (self.root / "etc/passwd").read_text().splitlines()]
            numbers = next(account[2:4] for account in accounts if account[0] == user)
        return int(numbers[0]), int(numbers[1])
