apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: zoey-checkpoint
spec:
  replicas: 1
  serviceName: zoey-checkpoint
  selector:
    matchLabels: {app.kubernetes.io/name: zoey-checkpoint}
  template:
    metadata:
      labels: {app.kubernetes.io/name: zoey-checkpoint}
    spec:
      containers:
        - name: zoey
          args: [zoey_checkpoint, --port=50053, --dir=/state]
          ports:
            - {name: grpc, containerPort: 50053}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            grpc: {port: 50053, service: liveness}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            grpc: {port: 50053, service: liveness}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            grpc: {port: 50053}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {cpu: "2", memory: 1536Mi}
          volumeMounts:
            - {name: state, mountPath: /state}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: zoey-checkpoint
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: zoey-checkpoint}
  ports:
    - {name: grpc, port: 50053, appProtocol: grpc}
