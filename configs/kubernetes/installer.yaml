# Installs Cordon on every node that has the label dev.cordon.runtime=true.
# After you change the ConfigMap: kubectl -n kube-system rollout restart daemonset cordon-installer
apiVersion: v1
kind: ConfigMap
metadata:
  name: cordon-settings
  namespace: kube-system
data:
  ceiling.ini: |
    # The kubelet keeps each pod's ConfigMaps, Secrets and emptyDirs here.
    [host]
    bind = /var/lib/kubelet/pods
  # Any other NAME.ini here is a policy that pods may pick. The ceiling must allow its egress.
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cordon-installer
  namespace: kube-system
spec:
  selector:
    matchLabels: {app: cordon-installer}
  template:
    metadata:
      labels: {app: cordon-installer}
    spec:
      nodeSelector:
        dev.cordon.runtime: "true"
      automountServiceAccountToken: false
      hostPID: true # to run the node's own programs
      terminationGracePeriodSeconds: 1
      initContainers:
        - name: install
          image: example.com/cordon-installer:1 # built from the directory installer/
          securityContext: {privileged: true}
          volumeMounts:
            - {name: host, mountPath: /host}
            - {name: settings, mountPath: /settings}
      containers:
        # Only the install is privileged. This makes the pod ready once that has succeeded.
        - name: installed
          image: example.com/cordon-installer:1
          command: [sleep, "2147483647"]
          securityContext:
            runAsUser: 65534
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: host
          hostPath: {path: /}
        - name: settings
          configMap: {name: cordon-settings}
