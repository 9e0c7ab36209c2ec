"""The gateway's image, as docker-compose.yml runs it."""

import json
import unittest

from compose import GATEWAY_IMAGE, Compose
from containers import Container, Service, wait_until


class ComposeTests(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.compose = Compose()
        cls.addClassCleanup(cls.compose.close)
        cls.compose.start("provision").finish()
        cls.compose.start("partner").wait_for_port(8443)

    def start_gateway(self, cpus: float | None = None) -> Container:
        service = self.compose.service("gateway")
        service.cpus = cpus
        gateway = Container(self.compose, service)
        self.addCleanup(gateway.stop)
        gateway.wait_until_healthy()
        return gateway

    def test_a_pinned_mutual_tls_call_succeeds(self) -> None:
        gateway = self.start_gateway()
        self.assertEqual(self.compose.start("client").finish(), "The bank knows you as CN=payments\n")
        self.assertIn("sha256/", gateway.succeed("pingate", "explain", "api.bank.example"))

    def test_the_gateway_is_unprivileged_and_read_only(self) -> None:
        gateway = self.start_gateway()
        status = gateway.succeed("cat", "/proc/1/status")
        self.assertIn("Uid:\t10001\t", status)
        self.assertIn("CapBnd:\t0000000000000000", status)
        self.assertIn("NoNewPrivs:\t1", status)
        self.assertIn("Seccomp:\t2", status)
        self.assertIn("Read-only file system", gateway.execute("touch", "/srv/pingate-ca/file").stdout)

    def test_doctor_and_audit_pass(self) -> None:
        gateway = self.start_gateway()
        diagnosis = json.loads(gateway.succeed("pingate", "doctor", "--json"))
        self.assertEqual({process["process"] for process in diagnosis["processes"]}, {"agent", "proxy"})
        gateway.succeed("pingate", "audit")

    def test_the_gateway_sees_no_key_outside_its_keychain(self) -> None:
        gateway = self.start_gateway()
        mounted = gateway.succeed("find", "/etc/pingate", "/run/secrets", "-type", "f").split()
        self.assertEqual([file for file in mounted if file.startswith("/run")], ["/run/secrets/pingate-key"])
        self.assertEqual([file for file in mounted if file.endswith((".key", ".p12", ".password"))], [])
        self.assertEqual(
            gateway.execute("grep", "-rl", "PRIVATE KEY", "/etc/pingate", "/var/lib/pingate").stdout, ""
        )

    def test_workers_follow_the_cpu_limit(self) -> None:
        def workers(gateway: Container) -> int:
            return gateway.succeed("sh", "-c", "cat /proc/[0-9]*/task/*/comm || true").count("worker-")

        unlimited = self.start_gateway()
        self.assertEqual(workers(unlimited), int(unlimited.succeed("nproc")))
        self.doCleanups()
        self.assertEqual(workers(self.start_gateway(cpus=0.5)), 1)

    def test_an_orphan_is_reaped(self) -> None:
        gateway = self.start_gateway()
        orphan = gateway.succeed("sh", "-c", "sleep 0.2 >/dev/null 2>&1 & echo $!").strip()
        wait_until(
            "the orphan to go", lambda: gateway.execute("test", "-e", f"/proc/{orphan}").returncode == 1
        )

    def test_the_demo_passes(self) -> None:
        Container(self.compose, Service(GATEWAY_IMAGE, ["pingate", "demo"])).finish()
