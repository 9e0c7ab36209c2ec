"""A root, one certificate for all origins and one for each caller, and the TLS contexts that use them."""

import ssl
import subprocess

from plan import CALLERS, HOSTS


class Certificates:
    def __init__(self, folder):
        self.folder = folder
        self.client_contexts = {}
        self.issue("root", "basicConstraints=critical,CA:true", "keyUsage=critical,keyCertSign")
        self.issue_leaf("origin", "serverAuth", [host.name for host in HOSTS])
        for caller in CALLERS:
            self.issue_leaf(caller.name, "clientAuth", [f"{caller.name}.test"])

    def issue_leaf(self, name, purpose, host_names):
        alternatives = ",".join(f"DNS:{host_name}" for host_name in host_names)
        self.issue(name, f"extendedKeyUsage={purpose}", f"subjectAltName={alternatives}")

    def issue(self, name, *extensions):
        command = "openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
        command += f" -days 2 -subj /CN={name} -keyout {name}.key -out {name}.pem"
        if name != "root":
            command += " -CA root.pem -CAkey root.key"
        command += "".join(f" -addext {extension}" for extension in extensions)
        subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)

    def server_context(self, protocols):
        context = self.context(ssl.PROTOCOL_TLS_SERVER, "root.pem", protocols, "origin")
        context.verify_mode = ssl.CERT_OPTIONAL
        return context

    def client_context(self, anchor, protocol, shown):
        key = (anchor, protocol, shown)
        if key not in self.client_contexts:
            self.client_contexts[key] = self.context(ssl.PROTOCOL_TLS_CLIENT, anchor, [protocol], shown)
        return self.client_contexts[key]

    def context(self, role, anchor, protocols, shown):
        context = ssl.SSLContext(role)
        context.load_verify_locations(self.folder / anchor)
        context.set_alpn_protocols(protocols)
        if shown:
            context.load_cert_chain(self.folder / f"{shown}.pem", self.folder / f"{shown}.key")
        return context
