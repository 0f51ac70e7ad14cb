"""A webhook for a pool of hosts. Usage: WEBHOOK_TOKEN=... python3 webhook.py [PORT]

It serves plain HTTP on loopback, as a sidecar would. Anywhere else, it needs HTTPS in front.
"""

import hmac
import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

AUTHORIZATION = f"Bearer {os.environ['WEBHOOK_TOKEN']}".encode()
BOOT_SECONDS = 0.3

# Stands in for a power controller: when each host that is on was switched on.
powered_at = {}


def state_of(name):
    since = powered_at.get(name)
    if since is None:
        return "stopped"
    return "starting" if time.monotonic() - since < BOOT_SECONDS else "running"


def rejected(message):
    return 400, {"error": {"code": "rejected", "message": message}}


def answer(request):
    operation = request["operation"]
    hosts = [host["name"] for host in request["group"]["machine"]["hosts"]]
    if operation == "list":
        return 200, {"machines": [{"name": name, "state": state_of(name)} for name in hosts]}
    if operation not in ("powerOn", "powerOff"):
        return rejected(f"unknown operation: {operation}")

    name = request["host"]["name"]
    if name not in hosts:
        return rejected(f"{name} is not in this pool")
    if operation == "powerOn":
        # A host that is on already must not restart.
        powered_at.setdefault(name, time.monotonic())
    else:
        powered_at.pop(name, None)
    return 200, {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), AUTHORIZATION):
            return self.reply(401, {"error": {"message": "the token is wrong"}})
        try:
            self.reply(*answer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        except Exception as error:
            # With no code, kubellows takes the outcome as unknown, and looks before it tries again.
            self.reply(500, {"error": {"message": repr(error)}})

    def reply(self, status, body):
        payload = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8091), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
