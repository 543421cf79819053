# What the jobs' pods share. They expect a ReadWriteMany claim named zoey-data, with the text in corpus/.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Job}
    patch: |-
      apiVersion: batch/v1
      kind: Job
      metadata: {name: any}
      spec:
        template:
          spec:
            restartPolicy: OnFailure
            automountServiceAccountToken: false
            enableServiceLinks: false
            securityContext:
              runAsNonRoot: true
              runAsUser: 10001
              runAsGroup: 10001
              fsGroup: 10001
              seccompProfile: {type: RuntimeDefault}
            volumes:
              - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
              - {name: data, persistentVolumeClaim: {claimName: zoey-data}}
            containers:
              - name: zoey
                image: zoey:0.2.0
                securityContext:
                  allowPrivilegeEscalation: false
                  readOnlyRootFilesystem: true
                  capabilities: {drop: [ALL]}
                resources:
                  requests: {cpu: "1", memory: 512Mi}
                  limits: {cpu: "2", memory: 2Gi}
                volumeMounts:
                  - {name: tmp, mountPath: /tmp}
                  - {name: data, mountPath: /data}
