# recod on Kubernetes, with your own PostgreSQL and Kafka. docs/deployment.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - kubernetes/stateful-set.yaml
  - kubernetes/service.yaml
  - kubernetes/disruption-budget.yaml
  - kubernetes/nightly-build.yaml

# Put in the name and the tag that you pushed the image as.
images:
  - {name: recod, newName: recod, newTag: local}

configMapGenerator:
  # The name stays the same when a rule changes. So the pods reload the rules, and keep their caches.
  - name: recod-rules
    files: [rules/site.yaml, rules/stack.yaml]
    options: {disableNameSuffixHash: true}
  - name: recod-settings
    literals: ["KAFKA_BROKERS=kafka:9092"]

# This name, like that of the settings, changes with the content. So the pods are replaced, and read the new values.
secretGenerator:
  - name: recod-secrets
    envs: [secrets.env]           # DATABASE_URL, RECOD_TOKEN, RECOD_ADMIN_TOKEN and RECOD_METRICS_TOKEN
