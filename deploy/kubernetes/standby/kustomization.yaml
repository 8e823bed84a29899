# Two coordinators on one PostgreSQL. Only the active one is ready, so the Service leads to it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../coordinator]
patches:
  - path: statefulset.yaml
