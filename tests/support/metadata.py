"""Stands in for Google Cloud's metadata server."""

import base64
import json
import time

from .loopback import Answer, Loopback

PROJECT = "test-project"
ACCOUNT = f"runtime@{PROJECT}.iam.gserviceaccount.com"
ACCESS_TOKEN = "runtime-access-token"


def id_token(audience, lifetime=3600):
    claims = {"aud": audience, "email": ACCOUNT, "exp": int(time.time() + lifetime)}
    parts = (json.dumps({"alg": "RS256", "typ": "JWT"}), json.dumps(claims), "signature")
    return ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)


class MetadataServer(Loopback):
    def __init__(self):
        super().__init__(self._answer)

    def _answer(self, request):
        flavor = {"Metadata-Flavor": "Google"}
        if request.headers["Metadata-Flavor"] != "Google":
            return Answer(b"Missing Metadata-Flavor header", 403, flavor)
        text = flavor | {"content-type": "application/text"}
        match request.path.strip("/").split("/")[2:]:
            case []:
                return Answer(b"", headers=text)
            case ["project", "project-id"]:
                return Answer(PROJECT.encode(), headers=text)
            case ["universe", "universe-domain"]:
                return Answer(b"googleapis.com", headers=text)
            case ["instance", "service-accounts", _]:
                return Answer({"email": ACCOUNT, "aliases": ["default"], "scopes": []}, headers=flavor)
            case ["instance", "service-accounts", _, "email"]:
                return Answer(ACCOUNT.encode(), headers=text)
            case ["instance", "service-accounts", _, "token"]:
                return Answer(
                    {"access_token": ACCESS_TOKEN, "expires_in": 3599, "token_type": "Bearer"}, headers=flavor
                )
            case ["instance", "service-accounts", _, "identity"]:
                return Answer(id_token(request.query["audience"][0]).encode(), headers=text)
        return Answer(b"", 404, text)
