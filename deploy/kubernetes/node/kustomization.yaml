apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../daemon]
nameSuffix: -node
labels:
  - pairs: {app.kubernetes.io/component: node}
    includeSelectors: true
patches:
  - path: statefulset.yaml
  - path: service.yaml
