# The number of shards stands in completions, parallelism and the arguments. A pod that is restarted goes on.
apiVersion: batch/v1
kind: Job
metadata:
  name: zoey-train
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    spec:
      containers:
        - name: zoey
          args: [zoey, train, /data/corpus, --output=/data/shards/$(SHARD).zoey, --size=64MiB, --shard=$(SHARD)/4, --shard-by=file, --threads=2]
          env:
            - name: SHARD
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
---
# merge refuses missing and unfinished shards, so this is simply tried again until they are all done.
apiVersion: batch/v1
kind: Job
metadata:
  name: zoey-merge
spec:
  backoffLimit: 1000
  template:
    spec:
      containers:
        - name: zoey
          args:
            - zoey
            - merge
            - /data/shards/0.zoey
            - /data/shards/1.zoey
            - /data/shards/2.zoey
            - /data/shards/3.zoey
            - --output=/data/model.zoey
