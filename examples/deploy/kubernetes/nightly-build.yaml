apiVersion: batch/v1
kind: CronJob
metadata:
  name: recod-build
  labels: &labels
    app.kubernetes.io/name: recod
    app.kubernetes.io/component: build
spec:
  schedule: "30 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 21600   # A build that hangs must not block the next night's.
      template:
        metadata:
          labels: *labels
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: build
              image: recod
              args: [build, --journal, --rules=/etc/recod]
              envFrom:
                - configMapRef: {name: recod-settings}
              env:                   # A build needs none of the tokens.
                - name: DATABASE_URL
                  valueFrom:
                    secretKeyRef: {name: recod-secrets, key: DATABASE_URL}
              # A build holds the journal's events in memory, so raise this as your site grows.
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: rules, mountPath: /etc/recod, readOnly: true}
                - {name: data, mountPath: /var/lib/recod}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: rules, configMap: {name: recod-rules}}
            - {name: data, emptyDir: {}}
            - {name: tmp, emptyDir: {}}
