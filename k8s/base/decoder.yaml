apiVersion: apps/v1
kind: Deployment
metadata:
  name: zoey-decoder
spec:
  # The autoscaler sets the replicas.
  selector:
    matchLabels: {app.kubernetes.io/name: zoey-decoder}
  template:
    metadata:
      labels: {app.kubernetes.io/name: zoey-decoder}
    spec:
      containers:
        - name: zoey
          args: [zoey_decoder, --port=50054]
          ports:
            - {name: grpc, containerPort: 50054}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            grpc: {port: 50054, service: liveness}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            grpc: {port: 50054, service: liveness}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            grpc: {port: 50054}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "2", memory: 1536Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: zoey-decoder
spec:
  selector: {app.kubernetes.io/name: zoey-decoder}
  ports:
    - {name: grpc, port: 50054, appProtocol: grpc}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: zoey-decoder
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: zoey-decoder}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
