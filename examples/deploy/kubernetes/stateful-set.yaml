# Not a Deployment, because the journal's lines wait on a node's disk while Kafka is down, and must outlive the pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: recod
  labels: &labels
    app.kubernetes.io/name: recod
    app.kubernetes.io/component: server
spec:
  replicas: 3
  selector:
    matchLabels: *labels
  serviceName: recod-nodes
  podManagementPolicy: Parallel   # No node waits for another to start. An update still replaces one at a time.
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
  template:
    metadata:
      labels: *labels
    spec:
      # 10 s to drain, 20 s for the requests under way, and the rest to write out counters and the journal.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532            # the image's group
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: recod
          image: recod
          args:
            - serve
            - --rules=/etc/recod
            - --listen=:8080
            - --admin=:8081       # The kubelet probes the pod's address. Every other route here needs a token.
            - --drain-delay=10s
            - --request-memory=256MiB
            - --log-format=json
          envFrom:
            - configMapRef: {name: recod-settings}
            - secretRef: {name: recod-secrets}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # The memory is the local cache, three times --request-memory, and some room.
          # There is no limit on CPU, because a throttled node takes itself to be overloaded, and answers 503.
          resources:
            requests: {cpu: "1", memory: 1536Mi}
            limits: {memory: 1536Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: rules, mountPath: /etc/recod, readOnly: true}   # With a subPath, the files would never change.
            - {name: data, mountPath: /var/lib/recod}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: rules, configMap: {name: recod-rules}}
        - {name: tmp, emptyDir: {}}
