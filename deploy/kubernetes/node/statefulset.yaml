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
            - test -e "$0/profile.toml" || exec tgdp node init "$0" "$@"
            - /var/lib/tgdp/home
          # Read at the first start only. After that, use `tgdp node set`.
          args:
            - --listen=[::]:7500
            - --advertise=tgdp-node.$(NAMESPACE):7500
            - --data=/etc/tgdp/table.csv
            - --budget=10
          env:
            - name: TGDP_INVITE
              valueFrom:
                secretKeyRef: {name: tgdp-invite, key: invite, optional: true}
          volumeMounts:
            - {name: table, mountPath: /etc/tgdp, readOnly: true}
      containers:
        - name: daemon
          args: [node, run, /var/lib/tgdp/home, --log-format, json]
          ports:
            - {name: peers, containerPort: 7500}
          readinessProbe:
            exec:
              command: [tgdp, node, health, /var/lib/tgdp/home]
          volumeMounts:
            - {name: table, mountPath: /etc/tgdp, readOnly: true}
      volumes:
        - name: table
          secret: {secretName: tgdp-table, defaultMode: 0440}
