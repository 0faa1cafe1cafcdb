apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: recod
  labels:
    app.kubernetes.io/name: recod
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow   # A pod that cannot start must not block the upgrade of its machine.
  selector:
    matchLabels:
      app.kubernetes.io/name: recod
      app.kubernetes.io/component: server
