apiVersion: apps/v1
kind: Deployment
metadata:
  name: zoey-gateway
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: zoey-gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: zoey-gateway}
    spec:
      containers:
        - name: zoey
          args:
            - zoey_gateway
            - --port=50080
            - --call-trainer=zoey-trainer:50051
            - --call-teacher=zoey-teacher-0.zoey-teacher:50052
            - --call-checkpoint=zoey-checkpoint:50053
            - --call-decoder=zoey-decoder:50054
          ports:
            - {name: http, containerPort: 50080}
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: zoey-gateway
spec:
  selector: {app.kubernetes.io/name: zoey-gateway}
  ports:
    - {name: http, port: 50080, appProtocol: http}
