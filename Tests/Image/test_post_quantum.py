"""ML-KEM and ML-DSA with the image's OpenSSL, against nginx, which names the identity that it verified."""

import json
import shutil
import unittest

from compose import CLIENT_IMAGE, IMAGE_USER, NGINX_IMAGE, Compose
from containers import PROJECT, Container, Mount, Service

NGINX = """
daemon off;
pid /tmp/nginx.pid;
events {}
http {
    log_format hosts $host;
    access_log /tmp/requests hosts;
    client_body_temp_path /tmp/body;
    proxy_temp_path /tmp/proxy;
    fastcgi_temp_path /tmp/fastcgi;
    uwsgi_temp_path /tmp/uwsgi;
    scgi_temp_path /tmp/scgi;
    ssl_protocols TLSv1.3;
    ssl_certificate /pki/server.pem;
    ssl_certificate_key /pki/server.key;
    ssl_client_certificate /pki/root.pem;
    ssl_verify_client on;
    server { listen 8441 ssl; ssl_ecdh_curve X25519MLKEM768; location / { return 200 $ssl_client_s_dn; } }
    server { listen 8442 ssl; ssl_ecdh_curve MLKEM1024; location / { return 200 $ssl_client_s_dn; } }
    server { listen 8443 ssl; ssl_ecdh_curve X25519; location / { return 200 $ssl_client_s_dn; } }
}
"""
RULES = """
listen: [{proxy: "127.0.0.1:3128"}]
admin: 127.0.0.1:9128
state: /var/lib/pingate
probe_interval: off
defaults: {action: deny}
hosts:
  "*.bank.test":
    action: allow
    identity: imported
    anchors: [root.pem]
    pins: {ca: [issuer.pub]}
    transport: {post_quantum: true}
  hybrid.bank.test: {connect_to: "partner:8441"}
  pure.bank.test: {connect_to: "partner:8442"}
  classical.bank.test: {connect_to: "partner:8443"}
  excused.bank.test: {connect_to: "partner:8443", transport: {post_quantum: false}}
  mispinned.bank.test: {connect_to: "partner:8441", pins: {ca: [other-issuer.pem]}}
  mldsa44.bank.test: {connect_to: "partner:8441", identity: mldsa44}
  mldsa65.bank.test: {connect_to: "partner:8441", identity: mldsa65}
  mldsa87.bank.test: {connect_to: "partner:8441", identity: mldsa87}
  renewed.bank.test: {connect_to: "partner:8441", identity: renewed}
identities:
  renewed:
    renew:
      key_type: mldsa65
      command: [openssl, x509, -req, -CA, root.pem, -CAkey, root.key, -extfile, client.ext]
"""


class PostQuantumTests(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.compose = Compose()
        cls.addClassCleanup(cls.compose.close)
        cls.pki = cls.compose.folder / "pki"
        cls.pki.mkdir()
        shutil.chown(cls.pki, IMAGE_USER)
        shutil.copy(PROJECT / "Tests/Image/make-quantum-pki", cls.pki)
        (cls.pki / "nginx.conf").write_text(NGINX)
        (cls.pki / "pingate.yaml").write_text(RULES)
        (cls.pki / "client.ext").write_text("extendedKeyUsage=clientAuth\n")
        pki = Mount(cls.pki, "/pki", is_read_only=False)
        make_pki = ["env", "--chdir=/pki", "./make-quantum-pki"]
        Container(cls.compose, Service(CLIENT_IMAGE, make_pki, mounts=[pki])).finish()

        nginx = ["nginx", "-e", "stderr", "-c", "/pki/nginx.conf"]
        cls.bank = Container(cls.compose, Service(NGINX_IMAGE, nginx, user="nginx", mounts=[pki]))
        cls.bank.wait_for_port(8441)
        cls.compose.start("provision").finish()
        service = cls.compose.service("gateway")
        service.mounts.append(pki)
        service.environment["PINGATE_CONFIG"] = "/pki/pingate.yaml"
        cls.gateway = Container(cls.compose, service)
        cls.gateway.wait_until_healthy()
        cls.gateway.succeed("pingate", "identity", "import", "imported", "/pki/imported.p12")

    def call(self, bank: str) -> str:
        client = self.compose.service("client")
        proxy = ["pingate", "run", "--proxy", "127.0.0.1:3128", "--ca", "/srv/pingate-ca/ca.pem", "--"]
        client.command = [*proxy, "sh", "-c", f"curl -sS https://{bank}.bank.test/ || true"]
        return Container(self.compose, client).finish()

    def assert_refused(self, bank: str, kind: str) -> dict[str, str]:
        """Returns the record of the refusal."""
        self.assertNotIn("CN=imported", self.call(bank))
        self.assertNotIn(bank, self.bank.succeed("cat", "/tmp/requests"))
        self.gateway.wait_for("sh", "-c", f"pingate violations --json | grep -q {bank}")
        records = self.gateway.succeed("pingate", "violations", "--json").splitlines()
        record = json.loads(next(line for line in records if bank in line))
        self.assertEqual(record["kind"], kind)
        return record

    def test_an_imported_identity_reaches_a_bank_with_ml_dsa_anchors_and_pins(self) -> None:
        self.assertEqual(self.call("hybrid"), "CN=imported")
        self.assertEqual(self.call("pure"), "CN=imported")
        self.assertIn("hybrid.bank.test", self.bank.succeed("cat", "/tmp/requests"))

    def test_an_identity_is_generated_certified_and_used(self) -> None:
        for kind in ["mldsa44", "mldsa65", "mldsa87"]:
            with self.subTest(kind):
                self.gateway.succeed("pingate", "identity", "generate", kind, "--type", kind)
                certify = f"""
                    pingate identity csr {kind} |
                        openssl x509 -req -CA /pki/root.pem -CAkey /pki/root.key -out /tmp/issued.pem
                    pingate identity import {kind} /tmp/issued.pem
                """
                self.gateway.succeed("sh", "-ec", certify)
                self.assertIn(
                    f"ML-DSA-{kind[-2:]}", self.gateway.succeed("pingate", "identity", "show", kind)
                )
                self.assertEqual(self.call(kind), f"CN={kind}")

    def test_an_identity_is_renewed(self) -> None:
        self.gateway.wait_for("sh", "-c", "pingate identity show renewed | grep -q CN=renewed")
        self.assertIn("ML-DSA-65", self.gateway.succeed("pingate", "identity", "show", "renewed"))
        self.assertEqual(self.call("renewed"), "CN=renewed")

    def test_another_ml_dsa_pin_refuses(self) -> None:
        self.assert_refused("mispinned", "pin-mismatch")

    def test_a_classical_exchange_is_refused_unless_the_rule_allows_it(self) -> None:
        record = self.assert_refused("classical", "cipher-suite")
        self.assertIn("x25519 in TLS 1.3, and `transport.post_quantum` requires ML-KEM", record["detail"])
        self.assertEqual(self.call("excused"), "CN=imported")

    def test_probe_shows_the_group(self) -> None:
        for bank, group in [("hybrid", "X25519MLKEM768"), ("pure", "MLKEM1024"), ("excused", "x25519")]:
            with self.subTest(bank):
                probe = json.loads(self.gateway.succeed("pingate", "probe", f"{bank}.bank.test", "--json"))
                self.assertEqual(probe["group"], group)
                self.assertEqual(probe["post_quantum"], bank != "excused")

    def test_a_rule_that_cannot_have_a_post_quantum_exchange_is_an_error(self) -> None:
        for setting, words in [
            ("mode: passthrough", "cannot be enforced"),
            ("transport.max_tls: 1.2", "TLS 1.3"),
        ]:
            with self.subTest(setting):
                rules = f"defaults: {{transport.post_quantum: true}}\nhosts: {{a.test: {{{setting}}}}}\n"
                (self.pki / "conflict.yaml").write_text(rules)
                check = self.gateway.execute("pingate", "check", "--config", "/pki/conflict.yaml")
                self.assertNotEqual(check.returncode, 0)
                self.assertIn("conflict.yaml:2", check.stdout)
                self.assertIn(words, check.stdout)

    def test_the_gateways_own_ca_cannot_be_ml_dsa(self) -> None:
        script = "cat /pki/root.pem /pki/root.key >/tmp/ca.pem && pingate init /tmp/other --ca /tmp/ca.pem"
        self.assertIn("cannot have an ML-DSA key", self.gateway.execute("sh", "-c", script).stdout)
