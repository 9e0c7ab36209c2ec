# Rendered from deploy/helm by `make manifests`.
# In a caller's namespace, this lets pods reach one another, the cluster's DNS and the gateway, and nothing else.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: egress-through-pingate
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector: {}
    - ports:
      - port: 53
        protocol: UDP
      - port: 53
        protocol: TCP
      to:
      - namespaceSelector:
          matchLabels:
            kubernetes.io/metadata.name: kube-system
        podSelector:
          matchLabels:
            k8s-app: kube-dns
      - ipBlock:
          cidr: 169.254.20.10/32
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: "pingate"}
          podSelector:
            matchLabels: {app.kubernetes.io/name: "pingate"}
      ports: [{port: 3129}, {port: 3128}]
