# TGI takes one GPU. To give the decoders theirs too, add ../../components/nvidia.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
components:
  - ../../components/tgi
images:
  - name: ghcr.io/huggingface/text-generation-inference
    newTag: 3.3.7
patches:
  - target: {name: tgi, kind: StatefulSet}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 1}
