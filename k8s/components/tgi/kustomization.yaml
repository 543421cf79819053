# TGI with Qwen as the teacher. An overlay chooses its image and its GPU.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - tgi.yaml
configMapGenerator:
  - name: zoey
    namespace: zoey
    behavior: merge
    literals:
      - ZOEY_TEACHER_URL=http://tgi.zoey-tgi:80
      - ZOEY_DEFAULT_SIZE=64MiB
