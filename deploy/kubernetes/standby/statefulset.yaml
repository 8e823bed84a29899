apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tgdp-coordinator
spec:
  replicas: 2
  # A rolling update would wait for ever for the standby to be ready.
  updateStrategy: {type: OnDelete}
  template:
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: tgdp, app.kubernetes.io/component: coordinator}
      initContainers:
        - name: init
          command:
            - sh
            - -c
            - install -d -m 700 "$0" && install -m 600 "$@" "$0"
            - /var/lib/tgdp/home
          args: [/etc/tgdp/coordinator.toml, /etc/tgdp/key.pem, /etc/tgdp/authority.pem]
          volumeMounts:
            - {name: keys, mountPath: /etc/tgdp, readOnly: true}
      volumes:
        - name: keys
          secret: {secretName: tgdp-coordinator, defaultMode: 0440}
