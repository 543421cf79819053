# Only these connections come in. Health probes come from the node, and port-forward goes around the network.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: zoey
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: zoey}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/part-of: zoey}
      ports:
        - port: link
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: zoey-gateway}
      ports:
        - port: grpc
    - from:
        - namespaceSelector:
            matchLabels: {zoey-client: "true"}
      ports:
        - port: grpc
        - port: http
        - port: metrics
