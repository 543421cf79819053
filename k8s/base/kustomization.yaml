apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: zoey
labels:
  - pairs: {app.kubernetes.io/part-of: zoey}
    includeTemplates: true
resources:
  - namespace.yaml
  - network.yaml
  - trainer.yaml
  - teacher.yaml
  - checkpoint.yaml
  - decoder.yaml
  - gateway.yaml
patches:
  - path: pod.yaml
    target: {kind: Deployment}
  - path: pod.yaml
    target: {kind: StatefulSet}
configMapGenerator:
  - name: zoey
    literals:
      - ZOEY_HOST=0.0.0.0
      - ZOEY_TRAINER=tcp://zoey-trainer:50050
      - ZOEY_METRICS_PORT=9090
      - ZOEY_THREADS=2
      - ZOEY_ALLOW_HOST=zoey-gateway zoey-gateway.zoey zoey-gateway.zoey.svc zoey-gateway.zoey.svc.cluster.local
      - HF_HOME=/tmp/hub # for a tokenizer from the Hub
images:
  - name: zoey
    newTag: "0.2.0"
