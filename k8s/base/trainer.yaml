apiVersion: apps/v1
kind: Deployment
metadata:
  name: zoey-trainer
spec:
  replicas: 1
  strategy: {type: Recreate} # one at a time; the checkpoint service refuses one that lingers
  selector:
    matchLabels: {app.kubernetes.io/name: zoey-trainer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: zoey-trainer}
    spec:
      containers:
        - name: zoey
          args: [zoey_trainer, --port=50051, --link-port=50050]
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9090}
            - {name: link, containerPort: 50050}
          startupProbe:
            grpc: {port: 50051, service: liveness}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            grpc: {port: 50051, service: liveness}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            grpc: {port: 50051}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {cpu: "2", memory: 1536Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: zoey-trainer
spec:
  publishNotReadyAddresses: true # it is ready only once the checkpoint service has reached it through here
  selector: {app.kubernetes.io/name: zoey-trainer}
  ports:
    - {name: grpc, port: 50051, appProtocol: grpc}
    - {name: link, port: 50050}
