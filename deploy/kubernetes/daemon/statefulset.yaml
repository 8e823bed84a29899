apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tgdp
spec:
  serviceName: tgdp
  replicas: 1
  # Otherwise a pod that is not ready, such as a standby, would hold back the next.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: tgdp}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tgdp}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each start would open the key and the ledger to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: init
          image: tgdp
          imagePullPolicy: IfNotPresent
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/tgdp}
      containers:
        - name: daemon
          image: tgdp
          imagePullPolicy: IfNotPresent
          # Kubernetes' own gRPC probe cannot use TLS, and a daemon has no plaintext port.
          readinessProbe: {periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 2}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/tgdp}
  # The daemon's directory is one level down, as a volume's top belongs to root.
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
