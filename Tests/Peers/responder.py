"""What certificates point to: files from the current folder, and OCSP answers from `openssl ocsp`.

GET /NAME serves that file; a missing one is a redirect, and `hang` never answers.
POST /CA answers as that CA.
Each request's method and path go to standard output.
"""

import os
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Responder(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.arrived()
        if not os.path.exists(name):
            self.send_response(302)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            return
        with open(name, "rb") as file:
            self.answer(file.read())

    def do_POST(self):
        ca = self.arrived()
        request = self.rfile.read(int(self.headers["Content-Length"]))
        signer = ["-CA", f"{ca}.pem", "-rsigner", f"{ca}.pem", "-rkey", f"{ca}.key", "-ndays", "2"]
        command = ["openssl", "ocsp", "-index", f"{ca}.index", *signer, "-reqin", "-", "-respout", "-"]
        self.answer(subprocess.run(command, input=request, capture_output=True, check=True).stdout)

    def arrived(self):
        sys.stdout.write(f"{self.command} {self.path}\n")
        sys.stdout.flush()
        if self.path == "/hang":
            time.sleep(60)
        return self.path[1:]

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Responder)
print("ready", flush=True)
server.serve_forever()
