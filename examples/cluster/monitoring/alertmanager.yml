# Takes both the alarms that nodes post and the alerts of Prometheus.

route:
  receiver: operators
  # Not by node, so that a frozen store which every node sees is one notification.
  group_by: [alertname, store, monitor, plugin, bloom]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 4h

inhibit_rules:
  # The store is the likely cause, and the thing to mend.
  - source_matchers: ['alertname="RecodStoreFailing"']
    target_matchers: ['alertname="RecodMonitorFailing"']
    equal: [node]

receivers:
  - name: operators
    webhook_configs:
      - url: http://127.0.0.1:5001/
        send_resolved: true
