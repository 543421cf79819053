apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: zoey-teacher
spec:
  replicas: 1
  serviceName: zoey-teacher
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: zoey-teacher}
  template:
    metadata:
      labels: {app.kubernetes.io/name: zoey-teacher}
    spec:
      containers:
        - name: zoey
          args: [zoey_teacher, --port=50052, --dir=/state, --allow-empty, /data]
          ports:
            - {name: grpc, containerPort: 50052}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            grpc: {port: 50052, service: liveness}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            grpc: {port: 50052, service: liveness}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "2", memory: 1536Mi}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: state, mountPath: /data, subPath: data} # files that are copied here are learnt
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
  name: zoey-teacher
spec:
  clusterIP: None # a retry with an id must go to the same teacher, such as zoey-teacher-0.zoey-teacher
  selector: {app.kubernetes.io/name: zoey-teacher}
  ports:
    - {name: grpc, port: 50052, appProtocol: grpc}
