apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: zoey
resources:
  - job.yaml
components:
  - ../common
