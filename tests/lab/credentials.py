"""One throwaway certificate for every server in the lab, and kubeconfigs that trust it."""

import json
import secrets
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

NAMES = ("localhost", "lab-metrics.kube-system.svc")
LAB_USER = "lab"


class Credentials:
    """`lab_token` is for the lab's own parts, and `token` for what is under test: the audit log tells them apart."""

    def __init__(self, folder, addresses=("127.0.0.1",)):
        self._folder = folder
        self.certificate, self.key, self.tokens = folder / "lab.crt", folder / "lab.key", folder / "tokens.csv"
        self.lab_token, self.token = secrets.token_hex(16), secrets.token_hex(16)
        users = {LAB_USER: self.lab_token, "operator": self.token}
        self.tokens.write_text("".join(f"{token},{user},{user},system:masters\n" for user, token in users.items()))
        key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
        self.key.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
        )
        self.certificate.write_bytes(_self_signed(key, addresses).public_bytes(pem))

    def kubeconfig(self, server, token):
        cluster = {"server": server, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        }
        path = self._folder / f"kubeconfig-{secrets.token_hex(4)}"
        path.write_text(json.dumps(config))
        return path


def _self_signed(key, addresses):
    name, now = x509.Name.from_rfc4514_string("CN=lab"), datetime.now(UTC)
    hosts = [*(x509.IPAddress(ip_address(each)) for each in addresses), *map(x509.DNSName, NAMES)]
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=30))
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
