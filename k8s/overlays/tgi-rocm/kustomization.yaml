# TGI takes one GPU. To give the decoders theirs too, add ../../components/rocm.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
components:
  - ../../components/tgi
images:
  - name: ghcr.io/huggingface/text-generation-inference
    newTag: 3.3.5-rocm
patches:
  - target: {name: tgi, kind: StatefulSet}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/amd.com~1gpu, value: 1}
