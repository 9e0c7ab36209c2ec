apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pingate
resources: [namespace.yaml, deployment.yaml, service.yaml, disruption-budget.yaml, network-policy.yaml]
images:
  - {name: pingate, newName: registry.example/pingate, newTag: 0.1.0}
# With fixed names a change reaches the running pods, which reload it, or keep their rules if it is bad.
generatorOptions: {disableNameSuffixHash: true}
configMapGenerator:
  - {name: pingate-config, files: [pingate.yaml]}
  - {name: pingate-pins, files: [pins/bank.yaml]}
