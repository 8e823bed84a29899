apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../daemon]
nameSuffix: -coordinator
labels:
  - pairs: {app.kubernetes.io/component: coordinator}
    includeSelectors: true
patches:
  - path: statefulset.yaml
  - path: service.yaml
