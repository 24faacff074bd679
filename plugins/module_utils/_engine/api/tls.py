"""The TLS context of a connection: whom we trust, and the certificate that we show."""

from __future__ import annotations

import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import InputError

Pem = str | bytes | None  # The path of a file, or the content itself.


def tls_context(verify: bool, authority: str | None, certificate: Pem = None, key: Pem = None) -> ssl.SSLContext:
    """From Python 3.13 urllib3's own context is strict, and refuses the older cluster CAs that kubectl accepts."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.check_hostname = verify
    context.verify_mode = ssl.CERT_REQUIRED if verify else ssl.CERT_NONE
    try:
        if verify and authority:
            context.load_verify_locations(authority)
        elif verify:
            context.load_default_certs()
    except OSError:
        raise InputError("The certificate authority is not a readable certificate in PEM form.") from None
    if not (certificate or key):
        return context
    try:
        with _path_of(certificate or b"") as certificate_path, _path_of(key) as key_path:
            context.load_cert_chain(certificate_path or "", key_path, password="")
    except ssl.SSLError:
        raise InputError("The client certificate and key are not a matching, unencrypted pair in PEM form.") from None
    except OSError as error:
        raise InputError(f"Cannot load the client certificate and key: {error.strerror}.") from None
    return context


@contextmanager
def _path_of(pem: Pem) -> Iterator[str | None]:
    """OpenSSL takes a key only from a file. This one is in no folder, so not even SIGKILL leaves it behind."""
    if not isinstance(pem, bytes):
        yield pem
        return
    with tempfile.TemporaryFile() as file:
        file.write(pem)
        file.seek(0)
        yield f"/dev/fd/{file.fileno()}"
