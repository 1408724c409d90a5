"""Credentials and TLS certificates for a search server, from the environment."""

import os
import ssl
from base64 import b64encode
from ipaddress import ip_address
from urllib.parse import urlsplit

from topiclink.errors import EngineError
from topiclink.servers import API_KEY_VARIABLE, CA_FILE_VARIABLE, PASSWORD_VARIABLE, PLAIN_HTTP_VARIABLE, USER_VARIABLE


def get_auth_headers() -> dict[str, str]:
    """Return the `authorization` header for the API key, or else for the password. It is empty if neither is set."""
    if api_key := os.environ.get(API_KEY_VARIABLE, "").strip():
        if not (api_key.isascii() and api_key.isprintable()):  # The HTTP library's error message would quote the key.
            raise EngineError(
                f"{API_KEY_VARIABLE} is not an API key. Set it to the key's `encoded` value, on one line."
            )
        return {"authorization": f"ApiKey {api_key}"}
    if password := os.environ.get(PASSWORD_VARIABLE):
        user = os.environ.get(USER_VARIABLE) or "elastic"
        token = b64encode(os.fsencode(f"{user}:{password}")).decode()
        return {"authorization": f"Basic {token}"}
    return {}


def may_send_credentials(url: str) -> bool:
    """Return whether `url` uses TLS or only loopback addresses, or the user has allowed credentials over plain HTTP."""
    if url.startswith("https:") or os.environ.get(PLAIN_HTTP_VARIABLE) == "1":
        return True
    return all(map(_is_loopback, url.split(",")))


def _is_loopback(node_url: str) -> bool:
    host = urlsplit(node_url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def create_tls_context() -> ssl.SSLContext:
    """Create a context that trusts the configured CA file, or else the system's certificates."""
    ca_path = os.environ.get(CA_FILE_VARIABLE) or None
    try:
        context = ssl.create_default_context(cafile=ca_path)
    except OSError as error:
        raise EngineError(
            f"Cannot read {ca_path} ({error}). Set {CA_FILE_VARIABLE} to a certificate in PEM format."
        ) from None
    # Python 3.13 would reject the CA that Elasticsearch generates, which has no key usage extension.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
