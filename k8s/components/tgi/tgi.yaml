# TGI's image does not run as another user than root, so it has a namespace of its own.
apiVersion: v1
kind: Namespace
metadata:
  name: zoey-tgi
  labels:
    pod-security.kubernetes.io/enforce: baseline
    pod-security.kubernetes.io/warn: baseline
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: tgi, namespace: zoey-tgi}
spec:
  replicas: 1
  serviceName: tgi
  selector:
    matchLabels: {app.kubernetes.io/name: tgi}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tgi}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: tgi
          image: ghcr.io/huggingface/text-generation-inference
          # TGI generates in rounds, and checks its input limit again at each, so that limit must cover the whole reply.
          args:
            - --model-id=Qwen/Qwen2.5-7B-Instruct
            - --num-shard=1
            - --max-input-tokens=8191
            - --max-total-tokens=8192
            - --max-batch-prefill-tokens=8192 # or the ROCm image exits at its start
            - --usage-stats=off
          ports:
            - {name: http, containerPort: 80}
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: "2", memory: 16Gi}
            limits: {cpu: "8", memory: 48Gi}
          volumeMounts:
            - {name: models, mountPath: /data}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 1Gi}
  volumeClaimTemplates:
    - metadata: {name: models}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
---
apiVersion: v1
kind: Service
metadata: {name: tgi, namespace: zoey-tgi}
spec:
  selector: {app.kubernetes.io/name: tgi}
  ports:
    - {name: http, port: 80}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: tgi, namespace: zoey-tgi}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: zoey}
          podSelector:
            matchLabels: {app.kubernetes.io/name: zoey-teacher}
      ports:
        - port: http
