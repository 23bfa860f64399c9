apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: cordon
handler: cordon # the runtime's name in configs/engines/containerd.toml
overhead:
  podFixed:
    memory: 160Mi # the guest's kernel and Cordon's processes, for limits up to 256Mi
scheduling:
  nodeSelector:
    dev.cordon.runtime: "true" # kubectl label node NAME dev.cordon.runtime=true
