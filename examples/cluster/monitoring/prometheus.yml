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
    # Off loopback, an admin listener needs the token that it was given as RECOD_ADMIN_TOKEN:
    # authorization: {credentials_file: /etc/prometheus/recod-admin-token}
    static_configs:
      - targets: ["127.0.0.1:8081", "127.0.0.1:8083", "127.0.0.1:8085"]

  - job_name: node
    static_configs:
      - targets: ["127.0.0.1:9100"]
