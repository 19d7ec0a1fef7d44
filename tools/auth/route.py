"""The connections to a server: whom they trust, the certificate they show, and the addresses they go to."""

import time
from base64 import b64decode
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import urlsplit

import httpx
import orjson

from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.net.http import Http
from agent_runtime.net.renewable import Renewable
from agent_runtime.ports import CallContext
from agent_runtime.toolbox import Services

from .config import Access, ClientCertificateSettings
from .secrets import FETCH_TIMEOUT, Credential, NoCredential, Source, secret_source

_ADDRESS_LIFETIME = 120


class Route:
    def __init__(
        self, services: Services, report: Report, access: Access, *, trust_system: bool = False, private: bool = True
    ) -> None:
        """Custom CAs replace the system's, unless `trust_system`. `private` applies the Service Directory service."""
        self._services = services
        self._authorities = b"".join(_pem(ca.cert, "A CA certificate") for ca in access.tls_config.ca_certs)
        if self._authorities:
            _check_authorities(self._authorities, urlsplit(access.url).hostname or "", report)
        self._trust_system = trust_system or not self._authorities
        self._service = access.service_directory_config.service if private else ""
        self._addresses = Renewable(self._resolve)
        self._resolved: tuple[str, ...] = ()
        self._keys: list[Credential] = []

        agent = services.agent
        given = agent.overlay.client_certificate_settings
        client = ClientCertificateSettings.model_validate(
            agent.document.get("clientCertificateSettings") or {} if given is None else given
        )
        self._certificate = b""
        self._key_sources: list[Source] = []
        if client.ssl_certificate or client.private_key:
            self._certificate = _pem(client.ssl_certificate, "clientCertificateSettings.sslCertificate")
            secrets = {"privateKey": client.private_key} | (
                {"passphrase": client.passphrase} if client.passphrase else {}
            )
            self._key_sources = [
                secret_source(services, report, f"clientCertificateSettings.{name}", version=version)
                for name, version in secrets.items()
            ]

    async def to(self, request: httpx.Request, context: CallContext) -> Http:
        """The pool that reaches the request's server."""
        # An overlay that points the tool at this machine has no use for the export's private network.
        is_private = bool(self._service) and not is_loopback(request.url)
        if not (self._authorities or self._certificate or is_private):
            return self._services.http
        if request.url.scheme == "https":
            self._keys = [await source(context) for source in self._key_sources]
        if is_private:
            self._resolved = await self._addresses.get()
            # A port in the URL would beat the endpoint's. The Host header keeps it.
            request.url = request.url.copy_with(port=None)
        keys = tuple(key.text for key in self._keys)
        return _pool(self._authorities, self._trust_system, self._certificate, keys, request.url.host, self._resolved)

    def discard(self) -> None:
        """After a call got no reply: the service may have moved, or the key changed."""
        self._addresses.discard(self._resolved)
        for key in self._keys:
            key.discard()

    async def _resolve(self) -> tuple[tuple[str, ...], float]:
        url = f"https://servicedirectory.googleapis.com/v1/{self._service}:resolve"
        request = httpx.Request("POST", url, json={}, headers=await self._services.google.headers())
        try:
            reply = await self._services.http.send(request, time.monotonic() + FETCH_TIMEOUT)
        except httpx.TransportError as error:
            raise NoCredential(f"Service Directory did not answer: {error}") from None
        if not reply.ok:
            raise NoCredential(f"{self._service} cannot be resolved. HTTP {reply.status}: {reply.text[:300]}")
        endpoints = orjson.loads(reply.body).get("service", {}).get("endpoints", ())
        addresses = sorted(_address(each["address"], each.get("port")) for each in endpoints if each.get("address"))
        if not addresses:
            raise NoCredential(f"{self._service} has no endpoints.")
        return tuple(addresses), _ADDRESS_LIFETIME


def is_loopback(url: httpx.URL) -> bool:
    return url.host in ("localhost", "127.0.0.1", "::1")


def _address(ip: str, port: int | None) -> str:
    if not port:
        return ip
    return f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}"


@lru_cache(maxsize=128)
def _pool(
    authorities: bytes,
    trust_system: bool,
    certificate: bytes,
    keys: tuple[str, ...],
    host: str,
    addresses: tuple[str, ...],
) -> Http:
    return Http(
        tls_ca_cert=authorities or None,
        tls_include_system_certs=trust_system,
        tls_cert=certificate if keys else None,
        tls_key=_opened_key(certificate, *keys) if keys else None,
        dns_overrides={host: addresses} if addresses else None,
    )


def _pem(text: str, name: str) -> bytes:
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding

    try:
        content = text.encode() if "-----BEGIN" in text else b64decode(text, altchars=b"-_")
        is_pem = b"-----BEGIN" in content
        chain = x509.load_pem_x509_certificates(content) if is_pem else [x509.load_der_x509_certificate(content)]
    except ValueError:
        raise Unusable(f"{name} cannot be read. Give it as PEM text, or as DER in base64.") from None
    return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in chain)


def _check_authorities(authorities: bytes, host: str, report: Report) -> None:
    """A self-signed certificate can be its own CA, but rustls refuses the kind that OpenSSL makes by default."""
    from cryptography import x509

    for certificate in x509.load_pem_x509_certificates(authorities):
        extensions = {type(each.value): each.value for each in certificate.extensions}
        names = [str(name.value) for name in certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)]
        alternatives = [str(name.value) for name in extensions.get(x509.SubjectAlternativeName, ())]
        is_the_servers = any(fnmatchcase(host, name.lower()) for name in (*names, *alternatives))
        is_authority = x509.BasicConstraints in extensions and extensions[x509.BasicConstraints].ca
        if is_the_servers and (is_authority or not alternatives):
            fault = "is marked CA:TRUE" if is_authority else "has no subject alternative name"
            report.warn(
                f"The CA certificate for {host} {fault}, so calls fail if the server shows it as its own. "
                "Make it again with `openssl req -x509 -addext basicConstraints=critical,CA:FALSE "
                "-addext subjectAltName=DNS:HOST`, and give the new one to both the server and the agent."
            )


def _opened_key(certificate: bytes, key: str, passphrase: str = "") -> bytes:
    from cryptography import x509
    from cryptography.hazmat.primitives import serialization

    try:
        opened = serialization.load_pem_private_key(key.encode(), passphrase.encode() or None)
    except (ValueError, TypeError):
        raise NoCredential("The client certificate's private key is not PEM, or its passphrase is wrong.") from None
    if opened.public_key() != x509.load_pem_x509_certificate(certificate).public_key():
        raise NoCredential("The private key does not belong to the client certificate.")
    return opened.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
