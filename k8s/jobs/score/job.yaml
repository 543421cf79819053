# The number of shards stands in completions, parallelism and the arguments. A pod that is restarted goes on.
apiVersion: batch/v1
kind: Job
metadata:
  name: zoey-score
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    spec:
      containers:
        - name: zoey
          args: [zoey, score, /data/model.zoey, /data/corpus, --output=/data/scored, --shard=$(SHARD)/4, --shard-by=file, --threads=2]
          env:
            - name: SHARD
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
