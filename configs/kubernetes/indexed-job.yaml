# A task set, and a Job that runs each task in a microVM of its own, spread over the nodes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tasks
data:
  0.sh: |
    echo "the sum is $((19 + 23))"
  1.sh: |
    echo "the network devices are $(ls /sys/class/net)"
  2.sh: |
    echo "the service account's files are [$(ls /var/run/secrets/kubernetes.io/serviceaccount 2>/dev/null)]"
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tasks
spec:
  completionMode: Indexed
  completions: 3 # one for each task
  parallelism: 2
  backoffLimitPerIndex: 0 # a task that fails is a result: it is not retried, and the rest go on
  podFailurePolicy: # but a task that was lost with its node runs again on another
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
  template:
    # To give the tasks a network, name one of the nodes' installed policies:
    # metadata:
    #   annotations:
    #     dev.cordon.policy: mirror
    spec:
      runtimeClassName: cordon
      restartPolicy: Never
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              batch.kubernetes.io/job-name: tasks
      containers:
        - name: task
          image: example.com/tasks:1 # any image with a shell
          command: [sh, /tasks/$(JOB_COMPLETION_INDEX).sh]
          resources:
            requests:
              cpu: 250m
            limits:
              cpu: "1"
              memory: 256Mi
          volumeMounts:
            - name: tasks
              mountPath: /tasks
              readOnly: true
      volumes:
        - name: tasks
          configMap:
            name: tasks
