# What only a view from outside sees. Failing stores, plugins, monitors, filters, reloads and ZooKeeper
# are not here: each node posts those alarms to Alertmanager itself.

groups:
  - name: recod-fleet
    rules:
      # Invalid and canceled requests are left out of the shares, so that a bad client cannot hide trouble.
      - alert: RecodRequestsFailing
        expr: |
          sum by (scene) (rate(recod_requests_total{outcome="unavailable"}[5m]))
            / sum by (scene) (rate(recod_requests_total{outcome=~"ok|degraded|unavailable"}[5m])) > 0.01
          or sum by (event) (rate(recod_events_total{outcome="unavailable"}[5m]))
            / sum by (event) (rate(recod_events_total{outcome=~"ok|unavailable"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ with $labels.scene }}{{ . }} pages{{ else }}{{ $labels.event }} events{{ end }} get 503: mend the store or plugin that the log names."

      - alert: RecodPagesDegraded
        expr: |
          sum by (scene) (rate(recod_requests_total{outcome="degraded"}[5m]))
            / sum by (scene) (rate(recod_requests_total{outcome=~"ok|degraded"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.scene }} pages are degraded: find the source or step in recod_degraded_total."

      - alert: RecodPagesShort
        expr: |
          sum by (scene) (rate(recod_short_pages_total[5m]))
            / sum by (scene) (rate(recod_requests_total{outcome=~"ok|degraded"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.scene }} pages are short: explain one, and check that its lists are still being loaded."

      # Half of a scene's default timeout.
      - alert: RecodPagesSlow
        expr: histogram_quantile(0.99, sum by (scene, le) (rate(recod_request_duration_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p99 of {{ $labels.scene }} is {{ $value | humanizeDuration }}: look for a slow store or plugin, or a cache that has gone cold."

      - alert: RecodRulesDiffer
        expr: count(count by (digest) (recod_rules_info == 1)) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Nodes serve {{ $value }} versions of the rules: finish the rollout, or undo it, on those that recod_rules_info shows."

      - alert: RecodMigrationPhasesDiffer
        expr: max by (store) (recod_migration_phase) != min by (store) (recod_migration_phase)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Nodes are in different phases of {{ $labels.store }}: find the one behind with recod migrate, and reconnect or stop it."

      # Each node reports the whole group's lag. A node's own alarm also fires for a backlog that is shrinking.
      - alert: RecodInputFallingBehind
        expr: max by (input) (recod_input_lag_seconds) > 60 and max by (input) (deriv(recod_input_lag_messages[10m])) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The backlog of {{ $labels.input }} keeps growing, and is {{ $value | humanizeDuration }} old: mend what the log names, or add partitions and nodes, before retention deletes it."

  - name: recod-nodes
    rules:
      # Long enough for a restart that saves and loads a large cache.
      - alert: RecodNodeDown
        expr: up{job="recod"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped: see systemctl status recod, and check the metrics token."

      - alert: RecodCrashLooping
        expr: changes(process_start_time_seconds{job="recod"}[15m]) >= 3
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 15 minutes: look in its journal for a panic or a kill for memory."

      - alert: RecodOverloaded
        expr: sum by (instance) (rate(recod_overload_refusals_total[2m])) > 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses {{ $value | humanize }} requests a second: add nodes, or even out the load. If the limit is memory, see --request-memory."

      - alert: RecodCacheThrashing
        expr: |
          sum by (instance, store) (increase(recod_local_cache_evictions_total[5m]))
            > sum by (instance, store) (recod_local_cache_entries)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.store }} on {{ $labels.instance }} evicts more in 5 minutes than it holds: raise its size, or stop caching the source that fills it."

      # The timestamp is 0 until the first save, so a young process is spared. Keep the hour above save_every.
      - alert: RecodCacheNotSaved
        expr: |
          time() - recod_local_cache_saved_timestamp_seconds > 3600
            and on (job, instance) time() - process_start_time_seconds > 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.store }} on {{ $labels.instance }} has not been saved for an hour: check its disk and the log before any restart, which would be cold."

      - alert: RecodWebhookFailing
        expr: sum by (instance) (rate(recod_webhook_posts_total{result="failed"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has alarms that it cannot post: read them in recod_alarm_firing, and mend the webhook."

      # Ten goroutines for each of the default --max-requests.
      - alert: RecodLeaking
        expr: go_goroutines{job="recod"} > 20000 or process_open_fds{job="recod"} / process_max_fds > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} piles up goroutines or open files: save /debug/pprof/goroutine, and restart it."

  - name: hosts
    rules:
      - alert: HostExporterDown
        expr: up{job="node"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped, so its host is unwatched: check the host, and start node_exporter."

      - alert: HostCPUBusy
        expr: 1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[5m])) > 0.85
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizePercentage }} busy: add nodes before requests are refused."

      - alert: HostMemoryLow
        expr: node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its memory left: set GOMEMLIMIT, or lower the local cache's size."

      - alert: HostDiskFilling
        expr: |
          (
            node_filesystem_avail_bytes / node_filesystem_size_bytes < 0.05
            or node_filesystem_avail_bytes / node_filesystem_size_bytes < 0.25
              and predict_linear(node_filesystem_avail_bytes[6h], 24 * 3600) < 0
          ) and node_filesystem_readonly == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.mountpoint }} on {{ $labels.instance }} is nearly full, or will be in a day: rotate the served log, or add space."

      # Against Prometheus's clock, since the kernel reports no offset where nothing sets the time.
      - alert: HostClockSkewed
        expr: abs(node_time_seconds - timestamp(node_time_seconds)) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} is {{ $value | humanizeDuration }} from that of Prometheus: check NTP on both."

      # These never reach recod, so none of its metrics count them.
      - alert: HostDroppingConnections
        expr: rate(node_netstat_TcpExt_ListenDrops[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops {{ $value | humanize }} new connections a second: have clients keep theirs open, or raise net.core.somaxconn."
