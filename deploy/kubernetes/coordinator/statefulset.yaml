apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tgdp
spec:
  template:
    spec:
      initContainers:
        - name: init
          command:
            - sh
            - -c
            - test -e "$0/coordinator.toml" || exec tgdp coordinator init "$0" "$@"
            - /var/lib/tgdp/home
          # Read at the first start only. Every member must be able to dial this address.
          args: ["--address", "tgdp-coordinator.$(NAMESPACE):7400"]
      containers:
        - name: daemon
          args: [coordinator, run, /var/lib/tgdp/home, --log-format, json]
          ports:
            - {name: members, containerPort: 7400}
            - {name: enrolment, containerPort: 7401}
          readinessProbe:
            periodSeconds: 5
            exec:
              command: [tgdp, coordinator, health, /var/lib/tgdp/home]
