apiVersion: v1
kind: Service
metadata:
  name: tgdp
spec:
  # Peers must reach a node as soon as it is online, which is before the next probe.
  publishNotReadyAddresses: true
  ports:
    - {name: peers, port: 7500}
