# The public API.
apiVersion: v1
kind: Service
metadata:
  name: recod
  labels:
    app.kubernetes.io/name: recod
spec:
  selector:
    app.kubernetes.io/name: recod
    app.kubernetes.io/component: server
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# Each node's admin listener, for Prometheus to find.
apiVersion: v1
kind: Service
metadata:
  name: recod-nodes
  labels:
    app.kubernetes.io/name: recod
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: recod
    app.kubernetes.io/component: server
  ports:
    - {name: admin, port: 8081, targetPort: admin}
