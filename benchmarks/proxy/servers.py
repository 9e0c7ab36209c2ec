"""A throwaway PKI, the origin, and the means to run and meter a server on 127.0.0.1."""

import http.client
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Literal

MTLS_PORT = 22001  # origin, client certificate required
OPEN_PORT = 22002  # origin, no client certificate
STATUS_PORT = 22003  # origin, connection counters
PROXY_PORT = 22010  # subject, for TLS clients
PLAIN_PORT = 22011  # subject, for plain clients, if it needs another listener
TUNNEL_PORT = 22012  # subject, for opaque tunnels, if it needs another listener
ADMIN_PORT = 22013  # subject, for its console
RELAY_PORT = 22020  # sends CONNECT on behalf of h2load

MIB, GIB = 1 << 20, 1 << 30
BODIES = {"small": 1024, "large": 256 * MIB, "huge": 10 * GIB}
LOAD_CPU, SUBJECT_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))

Role = Literal["intercept", "originate", "passthrough", "h2", "deployed"]
Result = dict[str, Any]


def run(*command: object, cwd: Path | None = None) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True, timeout=60, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def issue(lab: Path, name: str, issuer: str | None, *extensions: str, is_rsa: bool = False) -> None:
    """Writes NAME.key, NAME.crt and NAME.pem, which holds both."""
    key = ("rsa:2048",) if is_rsa else ("ec", "-pkeyopt", "ec_paramgen_curve:P-256")
    run(
        *("openssl", "req", "-x509", "-config", os.devnull, "-days", 7, "-noenc"),
        *("-newkey", *key, "-subj", f"/CN={name}"),
        *("-keyout", f"{name}.key", "-out", f"{name}.crt"),
        *(("-CA", f"{issuer}.crt", "-CAkey", f"{issuer}.key") if issuer else ()),
        *(f"-addext={extension}" for extension in extensions),
        cwd=lab,
    )
    parts = [f"{name}.key", f"{name}.crt"]
    if issuer == "intermediate":
        parts.append("intermediate.crt")
    (lab / f"{name}.pem").write_text("".join((lab / part).read_text() for part in parts))


def prepare(lab: Path) -> None:
    """Fills the lab folder with a throwaway PKI, the bodies and the load generator."""
    authority = ("basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign,cRLSign")
    server = ("subjectAltName=DNS:localhost,DNS:*.bench.test", "extendedKeyUsage=serverAuth")
    issue(lab, "root", None, *authority)
    issue(lab, "intermediate", "root", *authority)
    issue(lab, "origin", "intermediate", *server)
    issue(lab, "client-ca", None, *authority)
    issue(lab, "client", "client-ca", "extendedKeyUsage=clientAuth")
    issue(lab, "rsa-client", "client-ca", "extendedKeyUsage=clientAuth", is_rsa=True)
    issue(lab, "proxy-ca", None, *authority)
    issue(lab, "proxy-leaf", "proxy-ca", *server)  # for subjects that cannot mint
    (lab / "www").mkdir()
    for name, size in BODIES.items():
        with (lab / "www" / name).open("wb") as body:
            body.truncate(size)
    source = Path(__file__).with_name("load.c")
    run("cc", "-O2", "-o", lab / "load", source, "-lssl", "-lcrypto")
    lab.chmod(0o711)  # servers started by root drop to another user


def listening(port: int) -> bool:
    """Asks the kernel, so that nothing is sent to a port that may be someone else's."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)


class Server:
    """A foreground program, pinned to a core and run in a folder of its own."""

    program: ClassVar[str]
    cpus: str

    def __init__(self, lab: Path) -> None:
        self.lab = lab
        self.home = Path(tempfile.mkdtemp(prefix=f"{self.program}-", dir=lab))
        self.home.chmod(0o777)

    def arguments(self) -> list[str]:
        """Writes the configuration and returns the program's arguments."""
        raise NotImplementedError

    def ports(self) -> set[int]:
        raise NotImplementedError

    def write(self, name: str, text: str) -> str:
        (self.home / name).write_text(re.sub(r"(?m)^ +", "", text) + "\n")
        return str(self.home / name)

    def start(self) -> None:
        if any(map(listening, self.ports())):
            raise RuntimeError(f"one of the ports {sorted(self.ports())} is in use")
        command = ["taskset", "-c", self.cpus, self.program, *self.arguments()]
        log = self.home / "output.log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                command, cwd=self.home, stdout=output, stderr=output, start_new_session=True
            )
        deadline = time.monotonic() + 30
        while not all(map(listening, self.ports())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"{self.program} did not start:\n{log.read_text()}")
            time.sleep(0.01)

    def stop(self) -> None:
        """Asks politely, then kills what is left, by handles that cannot name a stranger."""
        handles = []
        for pid in self.tree():
            with suppress(ProcessLookupError):
                handles.append(os.pidfd_open(pid))
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(3)
        for handle in handles:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(handle, signal.SIGKILL)
            os.close(handle)
        self.process.wait()

    @contextmanager
    def running(self) -> Iterator[None]:
        self.start()
        try:
            yield
        finally:
            self.stop()

    def tree(self) -> dict[int, list[str]]:
        """Maps the process and its descendants to their stat fields, from the state on."""
        stats = {}
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                stats[int(path.parent.name)] = path.read_text().rpartition(")")[2].split()
        pids = [self.process.pid] if self.process.pid in stats else []
        for parent in pids:
            pids.extend(pid for pid, fields in stats.items() if int(fields[1]) == parent)
        return {pid: stats[pid] for pid in pids}

    def cpu_seconds(self) -> float:
        """User plus system time of the whole tree, exited children included."""
        total = 0.0
        for pid, fields in self.tree().items():
            total += (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
            with suppress(OSError):
                total += time.clock_gettime(~pid << 3 | 2)  # as from clock_getcpuclockid(3)
        return total

    def memory(self) -> dict[str, float]:
        """Sums the tree's memory. `heap` is PSS less file pages, which others can sway."""
        text = ""
        for pid in self.tree():
            with suppress(OSError):
                text += Path(f"/proc/{pid}/smaps_rollup").read_text()
        rows = {"rss_mib": "Rss", "pss_mib": "Pss", "heap_mib": "Pss_Anon|Pss_Shmem"}
        return {
            name: sum(map(int, re.findall(rf"(?m)^(?:{row}): +(\d+)", text))) / 1024
            for name, row in rows.items()
        }


def nginx_arguments(server: Server, http: str, before: str = "", after: str = "") -> list[str]:
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    config = f"""{before}
        daemon off; worker_processes 1; pid nginx.pid; error_log stderr crit;
        events {{ worker_connections 16000; }}
        http {{
            {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            access_log off; keepalive_requests 1000000000; keepalive_timeout 300;
            ssl_protocols TLSv1.3; ssl_ecdh_curve X25519;
            ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
            {http}
        }}
        {after}"""
    return ["-p", str(server.home), "-e", "stderr", "-c", server.write("nginx.conf", config)]


class Origin(Server):
    program = "nginx"
    cpus = str(LOAD_CPU)
    identity = "origin.pem"

    def ports(self) -> set[int]:
        return {MTLS_PORT, OPEN_PORT, STATUS_PORT}

    def arguments(self) -> list[str]:
        http = f"""
            root {self.lab}/www; output_buffers 1 256k; sendfile_max_chunk 128k; client_max_body_size 0;
            ssl_certificate {self.lab / self.identity};
            ssl_certificate_key {self.lab / self.identity};
            server {{
                listen 127.0.0.1:{MTLS_PORT} ssl backlog=4096;
                ssl_verify_client on; ssl_client_certificate {self.lab}/client-ca.crt;
                location /last {{ keepalive_timeout 0; alias {self.lab}/www/small; }}
                location /sink {{ proxy_pass http://127.0.0.1:{STATUS_PORT}; }}
            }}
            server {{ listen 127.0.0.1:{OPEN_PORT} ssl; }}
            server {{
                listen 127.0.0.1:{STATUS_PORT};
                location / {{ stub_status; }}
                location /v1/traces {{ return 200 "{{}}"; }}
            }}"""
        return nginx_arguments(self, http)

    def accepted(self) -> int:
        """Counts the connections accepted so far, this query's included."""
        connection = http.client.HTTPConnection("127.0.0.1", STATUS_PORT, timeout=10)
        connection.request("GET", "/", headers={"Connection": "close"})
        return int(connection.getresponse().read().splitlines()[2].split()[0])
