# Decoders on a GPU each.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: zoey-decoder, namespace: zoey}
      spec:
        strategy: # the old pod goes first, as there may be no second GPU
          rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
        template:
          spec:
            containers:
              - name: zoey
                image: zoey-rocm:0.2.0
                env:
                  - {name: ZOEY_DEVICE, value: cuda}
                resources:
                  requests: {memory: 2Gi}
                  limits: {amd.com/gpu: 1, memory: 6Gi}
