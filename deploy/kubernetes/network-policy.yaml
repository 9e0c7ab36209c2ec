# Rendered from deploy/helm by `make manifests`.
# Who may reach the gateway at all. Its `callers` then decide who may use it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pingate
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: "pingate"}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {egress: "pingate"}
      ports: [{port: 3129}, {port: 3128}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: "monitoring"}
      ports: [{port: 9128}]
