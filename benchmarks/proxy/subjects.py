"""The proxies that are compared, each set up to do the same work."""

import json
import os
import re
import signal
import subprocess
from dataclasses import dataclass
from typing import ClassVar, Literal

from servers import (
    ADMIN_PORT,
    MTLS_PORT,
    OPEN_PORT,
    PLAIN_PORT,
    PROXY_PORT,
    STATUS_PORT,
    SUBJECT_CPU,
    TUNNEL_PORT,
    Result,
    Role,
    Server,
    nginx_arguments,
    run,
)

API_KEY = "made-up-for-the-benchmark"


@dataclass(frozen=True)
class Setup:
    """What a scenario asks of a subject beyond relaying. Only pingate does more than the first."""

    is_deployed: bool = False  # It adds an API key to each request, and writes an access log.
    request_entries: int = 0
    trace_percent: int = 0
    identity: str = "client.pem"
    keychain_items: int = 0


@dataclass(frozen=True)
class Route:
    """How a client reaches the origin through a subject. See `load --mode`."""

    mode: Literal["connect", "absolute", "tls", "plain"]
    port: int = PROXY_PORT
    scheme: str = "https"  # of absolute-form targets


class Subject(Server):
    """A proxy under test, with one worker and no cache.

    It serves clients a certificate under proxy-ca.pem, trusts only root.crt
    upstream, presents client.pem to MTLS_PORT and leaves OPEN_PORT opaque.
    """

    cpus = str(SUBJECT_CPU)
    setup = Setup()
    routes: ClassVar[dict[Role, Route]]
    reload_signal: ClassVar[signal.Signals | None] = None

    def ports(self) -> set[int]:
        return {route.port for route in self.routes.values()}


FORWARD_ROUTES: dict[Role, Route] = {
    "intercept": Route("connect"),
    "originate": Route("absolute"),
    "passthrough": Route("connect"),
}
REVERSE_ROUTES: dict[Role, Route] = {
    "intercept": Route("tls"),
    "originate": Route("plain", PLAIN_PORT),
    "passthrough": Route("tls", TUNNEL_PORT),
    "h2": Route("tls"),
    "deployed": Route("tls"),
}


class Pingate(Subject):
    """Does the whole job: CONNECT, minting, a CA pin, and an identity from its keychain."""

    program = "pingate"
    workers = 1
    routes = FORWARD_ROUTES | {"h2": Route("connect"), "deployed": Route("connect")}
    reload_signal = signal.SIGHUP

    def arguments(self) -> list[str]:
        folder = self.home / "gateway"
        config = folder / "pingate.yaml"
        pinned: Result = {
            "connect_to": f"127.0.0.1:{MTLS_PORT}",
            "anchors": [f"{self.lab}/root.crt"],
            "pins": {"ca": [f"{self.lab}/intermediate.crt"]},
            "identity": "bench",
        }
        if self.setup.is_deployed:
            pinned["credential"] = "key"
        if self.setup.request_entries:
            pinned["requests"] = request_entries(self.setup.request_entries)
        opaque = {"connect_to": f"127.0.0.1:{OPEN_PORT}", "mode": "passthrough"}
        settings: Result = {
            "listen": [{"proxy": f"127.0.0.1:{PROXY_PORT}"}],
            "admin": f"127.0.0.1:{ADMIN_PORT}",
            "workers": self.workers,
            "defaults": {"action": "deny"},
            "hosts": {
                f"localhost:{MTLS_PORT}": {"action": "allow", **pinned},
                "*.bench.test": {"action": "allow", **pinned},
                f"localhost:{OPEN_PORT}": {"action": "allow", **opaque},
            },
        }
        run(self.program, "init", folder, "--ca", self.lab / "proxy-ca.pem")
        run(self.program, "identity", "import", "bench", self.lab / self.setup.identity, cwd=folder)
        secrets = {f"item{number}": API_KEY for number in range(self.setup.keychain_items)}
        if self.setup.is_deployed:
            secrets["key"] = API_KEY
            settings["credentials"] = {"key": {"type": "header", "prefix": "Bearer ", "secret": "bench/key"}}
            settings["monitoring"] = {"access_log": "access.log"}
        if self.setup.trace_percent:
            settings["monitoring"]["traces"] = f"http://127.0.0.1:{STATUS_PORT}"
            settings["monitoring"]["trace_percent"] = self.setup.trace_percent
        if secrets:
            file = self.write("secrets.json", json.dumps(secrets))
            run(self.program, "keychain", "migrate", file, "--service", "bench", cwd=folder)
        config.write_text(json.dumps(settings, indent=1))
        return ["serve", "--config", str(config)]


def request_entries(count: int) -> list[Result]:
    """Entries as an API has them, of which only the last matches the load's requests."""
    others = [
        {"methods": ["GET", "POST"], "paths": [f"/v1/kind{number}", f"/v1/kind{number}/*/items/**"]}
        for number in range(count - 1)
    ]
    return [*others, {"methods": ["GET"], "paths": ["/sm*"]}]


class Squid(Subject):
    """Bumps at the first step, which lets it pool upstream connections."""

    program = "squid"
    routes = FORWARD_ROUTES
    reload_signal = signal.SIGHUP

    def arguments(self) -> list[str]:
        helpers = re.findall(r"--libexecdir=([^']+)", run("squid", "-v"))[-1]
        config = f"""
            http_port 127.0.0.1:{PROXY_PORT} ssl-bump tls-cert={self.lab}/proxy-ca.pem \\
                generate-host-certificates=on dynamic_cert_mem_cache_size=16MB
            sslcrtd_program {helpers}/security_file_certgen
            sslcrtd_children 1 startup=1
            tls_outgoing_options cert={self.lab}/client.crt key={self.lab}/client.key \\
                cafile={self.lab}/root.crt default-ca=off
            acl opaque port {OPEN_PORT}
            acl origin port {MTLS_PORT} {OPEN_PORT}
            ssl_bump none opaque
            ssl_bump bump all
            http_access allow origin
            http_access deny all
            cache deny all
            cache_mem 0
            read_ahead_gap 64 KB
            max_filedescriptors 16384
            access_log none
            cache_log {self.home}/cache.log
            pid_filename none
            netdb_filename none
            shutdown_lifetime 0 seconds
            visible_hostname localhost
            hosts_file {self.write("hosts", "127.0.0.1 localhost")}
            dns_nameservers 127.0.0.1
            udp_incoming_address 127.0.0.1
            pinger_enable off
            icp_port 0
            htcp_port 0
            eui_lookup off
            client_db off
            digest_generation off
            """
        return ["-N", "-n", f"bench{os.getpid()}", "-f", self.write("squid.conf", config)]


class HAProxy(Subject):
    """A fixed-upstream reverse proxy: no CONNECT and no minting."""

    program = "haproxy"
    routes = REVERSE_ROUTES
    reload_signal = signal.SIGUSR2

    def arguments(self) -> list[str]:
        deployment = f"""
            http-request set-header Authorization "Bearer {API_KEY}"
            option httplog
            log stdout format raw local0"""
        config = f"""
            global
                nbthread 1
                maxconn 6000
                tune.bufsize 65536
                tune.pipesize 1048576
            defaults
                timeout connect 10s
                timeout client 300s
                timeout server 300s
            listen intercept
                mode http
                bind 127.0.0.1:{PROXY_PORT} ssl crt {self.lab}/proxy-leaf.pem alpn h2,http/1.1
                bind 127.0.0.1:{PLAIN_PORT}
                http-reuse always {deployment if self.setup.is_deployed else ""}
                server origin 127.0.0.1:{MTLS_PORT} {self.upstream_tls()}
            listen passthrough
                mode tcp
                bind 127.0.0.1:{TUNNEL_PORT}
                option splice-response
                server origin 127.0.0.1:{OPEN_PORT}
            """
        return ["-W", "-db", "-f", self.write("haproxy.cfg", config)]

    def upstream_tls(self) -> str:
        trust = f"verify required ca-file {self.lab}/root.crt verifyhost localhost"
        return f"ssl {trust} crt {self.lab}/client.pem"


class Nginx(Subject):
    """A fixed-upstream reverse proxy: no CONNECT and no minting."""

    program = "nginx"
    routes = REVERSE_ROUTES
    reload_signal = signal.SIGHUP

    def arguments(self) -> list[str]:
        build = subprocess.getoutput("nginx -V")
        modules = re.findall(r"--modules-path=(\S+)", build)
        dynamic = "--with-stream=dynamic" in build
        before = f"load_module {modules[0]}/ngx_stream_module.so;" if dynamic else ""
        deployment = f"""
            proxy_set_header Authorization "Bearer {API_KEY}";
            access_log access.log combined buffer=64k;"""
        http = f"""
            upstream origin {{
                server 127.0.0.1:{MTLS_PORT}; keepalive 128; keepalive_requests 1000000000;
            }}
            server {{
                listen 127.0.0.1:{PROXY_PORT} ssl http2 backlog=4096;
                listen 127.0.0.1:{PLAIN_PORT};
                ssl_certificate {self.lab}/proxy-leaf.pem;
                ssl_certificate_key {self.lab}/proxy-leaf.pem;
                location / {{
                    proxy_pass https://origin; {deployment if self.setup.is_deployed else ""}
                    proxy_http_version 1.1; proxy_set_header Connection "";
                    proxy_buffering off; proxy_buffer_size 64k; proxy_buffers 4 64k;
                    proxy_ssl_protocols TLSv1.3; proxy_ssl_name localhost;
                    proxy_ssl_verify on; proxy_ssl_verify_depth 2;
                    proxy_ssl_trusted_certificate {self.lab}/root.crt;
                    proxy_ssl_certificate {self.lab}/client.pem;
                    proxy_ssl_certificate_key {self.lab}/client.pem;
                }}
            }}"""
        stream = f"""
            stream {{ server {{
                listen 127.0.0.1:{TUNNEL_PORT};
                proxy_pass 127.0.0.1:{OPEN_PORT}; proxy_buffer_size 64k;
            }} }}"""
        return nginx_arguments(self, http, before, stream)


SUBJECTS: dict[str, type[Subject]] = {
    "pingate": Pingate,
    "squid": Squid,
    "haproxy": HAProxy,
    "nginx": Nginx,
}
