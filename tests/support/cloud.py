"""Google's APIs and a tool's server under their real host names, with real TLS, all on loopback."""

import base64
import json
import ssl
import time
from datetime import UTC, datetime

import google_crc32c

from .loopback import Answer, Loopback
from .metadata import ACCESS_TOKEN, id_token

CALLER = "caller@test-project.iam.gserviceaccount.com"
CALLER_TOKEN = "caller-access-token"
HOSTS = ("*.googleapis.com", "*.europe-west1.rep.googleapis.com", "*.a.run.app", "*.cloudfunctions.net", "*.shop.test")


def server_tls(authority, *names, clients=None):
    """`clients` is the authority whose certificates callers must show."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(*names).configure_cert(context)
    if clients:
        clients.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def claims(request):
    """Of the request's ID token."""
    return json.loads(base64.urlsafe_b64decode(request.headers["authorization"].split(".")[1] + "=="))


def refusal(status, message):
    return Answer({"error": {"code": status, "message": message}}, status)


class Cloud(Loopback):
    """An HTTPS proxy that connects to nothing: it answers as each host itself. `other` answers for unknown ones."""

    def __init__(self, authority):
        super().__init__(self._answer)
        self.secrets, self.services, self.other = {}, {}, lambda request: {"ok": True}
        tls = server_tls(authority, *HOSTS)

        class Tunnel(self.RequestHandlerClass):
            def do_CONNECT(self):  # noqa: N802
                self.send_response(200)
                self.end_headers()
                self.request = tls.wrap_socket(self.request, server_side=True)
                self.setup()
                self.close_connection = False

        self.RequestHandlerClass = Tunnel

    def asked(self, service):
        return [request for request in self.requests if request.headers["host"].startswith(f"{service}.")]

    def _answer(self, request):
        service = request.headers["host"].partition(".")[0]
        if service not in ("secretmanager", "iamcredentials", "servicedirectory"):
            return self.other(request)
        if request.headers["authorization"] != f"Bearer {ACCESS_TOKEN}":
            return refusal(401, "Request had invalid authentication credentials.")
        name, _, verb = request.path.removeprefix("/v1/").rpartition(":")
        match service, request.method, verb:
            case "secretmanager", "GET", "access":
                return self._secret(name, request.headers["host"])
            case "servicedirectory", "POST", "resolve" if name in self.services:
                endpoints = [{"address": "127.0.0.1", "port": port} for port in self.services[name]]
                return {"service": {"name": name} | ({"endpoints": endpoints} if endpoints else {})}
            case "iamcredentials", "POST", _ if name != f"projects/-/serviceAccounts/{CALLER}":
                return refusal(403, "Permission 'iam.serviceAccounts.getAccessToken' denied.")
            case "iamcredentials", "POST", "generateAccessToken" if request.json["scope"]:
                expiry = datetime.fromtimestamp(time.time() + 3600, UTC)
                return {"accessToken": CALLER_TOKEN, "expireTime": f"{expiry:%Y-%m-%dT%H:%M:%SZ}"}
            case "iamcredentials", "POST", "generateIdToken":
                return {"token": id_token(request.json["audience"]) + "caller00"}
        return refusal(404, "Not found.")

    def _secret(self, name, host):
        region = name.split("/")[3] if "/locations/" in name else None
        if host != (f"secretmanager.{region}.rep.googleapis.com" if region else "secretmanager.googleapis.com"):
            return refusal(400, "The secret is not served at this endpoint.")
        if name not in self.secrets:
            return refusal(403, "Permission 'secretmanager.versions.access' denied.")
        data = self.secrets[name].encode()
        payload = {"data": base64.b64encode(data).decode(), "dataCrc32c": str(google_crc32c.value(data))}
        return {"name": name, "payload": payload}
