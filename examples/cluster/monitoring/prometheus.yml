global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

# alerts.yml and grafana.json go by these job names.
scrape_configs:
  - job_name: recod
    # Off loopback, send the token that the nodes have as RECOD_METRICS_TOKEN. It opens only /metrics.
    # authorization: {credentials_file: /etc/prometheus/recod-metrics-token}
    static_configs:
      - targets: ["127.0.0.1:8081", "127.0.0.1:8083", "127.0.0.1:8085"]

  - job_name: node
    static_configs:
      - targets: ["127.0.0.1:9100"]
