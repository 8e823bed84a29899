"""A stand-in for the kubelet: a pod's commands run as processes, and its volumes are folders."""

import base64
import json
import re
import shlex

from tests.support.commands import eventually
from tests.support.reader import STARTED

ENTRY_POINT = ["tgdp"]


def get(admin, namespace, what):
    """The object, or None."""
    found = admin.run(f"kubectl get {what} --namespace {namespace} --ignore-not-found -o json")
    return json.loads(found or "null")


class Pod:
    """One that the controllers made, as the API server holds it."""

    def __init__(self, admin, namespace, name, host):
        self._admin, self._namespace, self._host = admin, namespace, host
        pod = eventually(lambda: get(admin, namespace, f"pod/{name}"), 60)
        self.labels, self._spec = pod["metadata"]["labels"], pod["spec"]
        [self._daemon] = self._spec["containers"]
        self.ports = {port["containerPort"] for port in self._daemon["ports"]}
        for volume in self._spec["volumes"]:
            (folder := host.directory / volume["name"]).mkdir()
            if "secret" in volume:
                for key, content in self._secret(volume["secret"]["secretName"]).items():
                    (folder / key).write_bytes(content)
            else:
                assert get(admin, namespace, f"pvc/{volume['persistentVolumeClaim']['claimName']}")

    def start(self):
        for container in self._spec["initContainers"]:
            self._host.run(self._script(container))
        self.process = self._host.start(self._script(self._daemon), until=STARTED)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0

    def execute(self, words):
        return self._host.run(self._script(self._daemon, words))

    def is_ready(self):
        probe = self._script(self._daemon, self._daemon["readinessProbe"]["exec"]["command"])
        return self._host.run(f"({probe}) >/dev/null && echo ready || true") == "ready\n"

    def _script(self, container, words=None):
        variables = dict(self._variables(container))
        words = words or [*container.get("command", ENTRY_POINT), *container["args"]]
        words = [re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], word) for word in words]
        for mount in container["volumeMounts"]:
            folder = str(self._host.directory / mount["name"])
            words = [word.replace(mount["mountPath"], folder) for word in words]
        return shlex.join(["exec", "env", *map("=".join, variables.items()), *words])

    def _variables(self, container):
        for variable in container.get("env", []):
            source = variable["valueFrom"]
            if "fieldRef" in source:
                assert source["fieldRef"]["fieldPath"] == "metadata.namespace"
                yield variable["name"], self._namespace
            elif secret := self._secret((wanted := source["secretKeyRef"])["name"]):
                yield variable["name"], secret[wanted["key"]].decode()
            else:
                assert wanted["optional"]

    def _secret(self, name):
        found = get(self._admin, self._namespace, f"secret/{name}")
        return found and {key: base64.b64decode(text) for key, text in found["data"].items()}
