"""etcd, an API server and the controllers, on the loopback of a host that a test made."""

import json
import secrets

from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.support.commands import eventually
from tests.support.needs import need_programs
from tgdp.identity import Key

PORT = 6443
ADMISSION = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "AdmissionConfiguration",
    "plugins": [
        {
            "name": "PodSecurity",
            "configuration": {
                "apiVersion": "pod-security.admission.config.k8s.io/v1",
                "kind": "PodSecurityConfiguration",
                "defaults": {"enforce": "restricted", "warn": "restricted"},
            },
        }
    ],
}


def start_control_plane(host):
    """After this, `kubectl` on that host reaches it."""
    need_programs("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
    folder, token = host.directory, secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    key = Key().private.private_bytes(
        Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()
    )
    (folder / "accounts.pem").write_bytes(key)
    (folder / "admission.json").write_text(json.dumps(ADMISSION))
    host.environment |= {
        "KUBECONFIG": str(folder / "config"),
        "KUBECACHEDIR": str(folder / "cache"),
    }
    host.environment |= dict.fromkeys(["no_proxy", "NO_PROXY"], "*")
    host.start("exec etcd --data-dir etcd", until="ready to serve client requests")
    host.start(
        "exec kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certificates "
        f"--bind-address 127.0.0.1 --secure-port {PORT} --advertise-address {host.ip} "
        "--service-cluster-ip-range 10.96.0.0/24 --token-auth-file tokens.csv "
        "--authorization-mode RBAC --admission-control-config-file admission.json "
        "--service-account-issuer https://kubernetes.invalid "
        "--service-account-key-file accounts.pem --service-account-signing-key-file accounts.pem",
        until="Serving securely",
    )
    host.run(
        f"kubectl config set-cluster test --server https://127.0.0.1:{PORT} "
        "--certificate-authority certificates/apiserver.crt\n"
        f"kubectl config set-credentials admin --token {token}\n"
        "kubectl config set-context test --cluster test --user admin\n"
        "kubectl config use-context test"
    )
    eventually(lambda: host.run("kubectl get --raw /readyz || true") == "ok", 60)
    host.start(
        "exec kube-controller-manager --kubeconfig config --leader-elect=false --secure-port 0 "
        "--controllers statefulset,serviceaccount"
    )
