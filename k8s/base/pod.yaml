# What every service's pod has. The kind and the name here are ignored.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # or the Service zoey-trainer would set ZOEY_TRAINER_PORT and the like
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
      containers:
        - name: zoey
          image: zoey
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          envFrom:
            - configMapRef: {name: zoey}
          env:
            - name: ZOEY_SECRET
              valueFrom:
                secretKeyRef: {name: zoey, key: secret}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
