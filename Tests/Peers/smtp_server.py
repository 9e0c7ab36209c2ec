"""A mail server that requires STARTTLS and a client certificate. It prints who sent each message.

Usage: smtp_server.py PORT IDENTITY CLIENT_CA
"""

import asyncio
import ssl
import sys

from aiosmtpd.smtp import SMTP


class Mailbox:
    async def handle_DATA(self, _server, session, envelope):
        subject = dict(part[0] for part in session.ssl["peercert"]["subject"])
        print(subject["commonName"], session.host_name, envelope.content.decode().strip(), flush=True)
        return "250 OK"


async def main():
    port, identity, client_ca = sys.argv[1:]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity)
    context.load_verify_locations(client_ca)
    context.verify_mode = ssl.CERT_REQUIRED

    def session():
        return SMTP(Mailbox(), hostname="mail.test", tls_context=context, require_starttls=True)

    server = await asyncio.get_running_loop().create_server(session, "127.0.0.1", int(port))
    print("ready", flush=True)
    await server.serve_forever()


asyncio.run(main())
