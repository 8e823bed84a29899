apiVersion: v1
kind: Service
metadata:
  name: tgdp
spec:
  selector: {app.kubernetes.io/name: tgdp}
