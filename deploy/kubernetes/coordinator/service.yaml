apiVersion: v1
kind: Service
metadata:
  name: tgdp
spec:
  ports:
    - {name: members, port: 7400}
    - {name: enrolment, port: 7401}
