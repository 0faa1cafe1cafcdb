# Run with `promtool test rules alerts_test.yml`. There is a sample a minute. The cases ask for all of
# ALERTS, so one that fires out of turn fails them too.

rule_files: [alerts.yml]

tests:
  - name: a healthy fleet, through a restart, a rollout and a bad client
    interval: 1m
    input_series:
      - {series: 'up{job="recod",instance="a"}', values: 1x120}
      - {series: 'up{job="recod",instance="b"}', values: 1x69 0x2 1x47}
      - {series: 'process_start_time_seconds{job="recod",instance="a"}', values: 0x120}
      - {series: 'process_start_time_seconds{job="recod",instance="b"}', values: 0x69 _x3 4380x47}
      - {series: 'recod_local_cache_saved_timestamp_seconds{job="recod",instance="a",store="local"}', values: 0+60x120}
      - {series: 'recod_local_cache_saved_timestamp_seconds{job="recod",instance="b",store="local"}', values: 0+60x69 _x3 0x47}
      - {series: 'recod_requests_total{scene="home",outcome="ok"}', values: 0+6000x120}
      - {series: 'recod_requests_total{scene="home",outcome="degraded"}', values: 0+60x120}
      - {series: 'recod_requests_total{scene="home",outcome="unavailable"}', values: 0+6x120}
      - {series: 'recod_requests_total{scene="home",outcome="invalid"}', values: 0+6000x120}
      - {series: 'recod_short_pages_total{scene="home"}', values: 0+60x120}
      - {series: 'recod_request_duration_seconds_bucket{scene="home",le="0.05"}', values: 0+6000x120}
      - {series: 'recod_request_duration_seconds_bucket{scene="home",le="+Inf"}', values: 0+6006x120}
      - {series: 'recod_events_total{event="watch",outcome="ok"}', values: 0+600x120}
      - {series: 'recod_events_total{event="watch",outcome="unavailable"}', values: 0+1x120}
      - {series: 'recod_rules_info{instance="a",digest="new"}', values: 1x120}
      - {series: 'recod_rules_info{instance="b",digest="old"}', values: 1x10 stale}
      - {series: 'recod_rules_info{instance="b",digest="new"}', values: _x11 1x109}
      - {series: 'recod_migration_phase{instance="a",store="moving"}', values: 2x120}
      - {series: 'recod_migration_phase{instance="b",store="moving"}', values: 1 2x119}
      - {series: 'recod_overload_refusals_total{instance="a",limit="wait"}', values: 0x69 5000x50}
      - {series: 'recod_webhook_posts_total{instance="a",result="failed"}', values: 0x69 3x50}
      - {series: 'recod_local_cache_evictions_total{instance="a",store="local"}', values: 0+100x120}
      - {series: 'recod_local_cache_entries{instance="a",store="local"}', values: 10000x120}
      - {series: 'recod_input_lag_seconds{instance="a",input="site"}', values: 3600-30x120}
      - {series: 'recod_input_lag_messages{instance="a",input="site"}', values: 120000-1000x120}
      - {series: 'go_goroutines{job="recod",instance="a"}', values: 300x120}
      - {series: 'process_open_fds{job="recod",instance="a"}', values: 200x120}
      - {series: 'process_max_fds{job="recod",instance="a"}', values: 65536x120}
      - {series: 'up{job="node",instance="h"}', values: 1x120}
      - {series: 'node_cpu_seconds_total{instance="h",mode="idle"}', values: 0+30x120}
      - {series: 'node_memory_MemAvailable_bytes{instance="h"}', values: 40x120}
      - {series: 'node_memory_MemTotal_bytes{instance="h"}', values: 100x120}
      - {series: 'node_filesystem_avail_bytes{mountpoint="/"}', values: 200x120}
      - {series: 'node_filesystem_size_bytes{mountpoint="/"}', values: 1000x120}
      - {series: 'node_filesystem_readonly{mountpoint="/"}', values: 0x120}
      - {series: 'node_filesystem_avail_bytes{mountpoint="/image"}', values: 0x120}
      - {series: 'node_filesystem_size_bytes{mountpoint="/image"}', values: 1000x120}
      - {series: 'node_filesystem_readonly{mountpoint="/image"}', values: 1x120}
      - {series: 'node_time_seconds{instance="h"}', values: 0.1+60x120}
      - {series: 'node_netstat_TcpExt_ListenDrops{instance="h"}', values: 0+1x120}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

  - name: the fleet
    interval: 1m
    input_series:
      - {series: 'recod_requests_total{scene="home",outcome="ok"}', values: 0+80x30}
      - {series: 'recod_requests_total{scene="home",outcome="degraded"}', values: 0+15x30}
      - {series: 'recod_requests_total{scene="home",outcome="unavailable"}', values: 0+5x30}
      - {series: 'recod_requests_total{scene="home",outcome="invalid"}', values: 0+9000x30}
      - {series: 'recod_short_pages_total{scene="home"}', values: 0+20x30}
      - {series: 'recod_request_duration_seconds_bucket{scene="home",le="0.1"}', values: 0+90x30}
      - {series: 'recod_request_duration_seconds_bucket{scene="home",le="0.25"}', values: 0+100x30}
      - {series: 'recod_request_duration_seconds_bucket{scene="home",le="+Inf"}', values: 0+100x30}
      - {series: 'recod_events_total{event="watch",outcome="unavailable"}', values: 0+10x30}
      - {series: 'recod_rules_info{instance="a",digest="new"}', values: 1x30}
      - {series: 'recod_rules_info{instance="b",digest="old"}', values: 1x30}
      - {series: 'recod_migration_phase{instance="a",store="moving"}', values: 2x30}
      - {series: 'recod_migration_phase{instance="b",store="moving"}', values: 1x30}
      - {series: 'recod_input_lag_seconds{instance="a",input="site"}', values: 0+30x30}
      - {series: 'recod_input_lag_messages{instance="a",input="site"}', values: 0+1000x30}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RecodRequestsFailing"}', value: 2}
          - {labels: '{alertname="RecodPagesDegraded"}', value: 1}
          - {labels: '{alertname="RecodPagesShort"}', value: 1}
          - {labels: '{alertname="RecodPagesSlow"}', value: 1}
          - {labels: '{alertname="RecodRulesDiffer"}', value: 1}
          - {labels: '{alertname="RecodMigrationPhasesDiffer"}', value: 1}
          - {labels: '{alertname="RecodInputFallingBehind"}', value: 1}
    alert_rule_test:
      - alertname: RecodRequestsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, scene: home}
            exp_annotations: {summary: "5% of the home pages get 503: mend the store or plugin that the log names."}
          - exp_labels: {severity: critical, event: watch}
            exp_annotations: {summary: "100% of the watch events get 503: mend the store or plugin that the log names."}

  - name: nodes
    interval: 1m
    input_series:
      - {series: 'up{job="recod",instance="a"}', values: 0x90}
      - {series: 'process_start_time_seconds{job="recod",instance="b"}', values: 0+60x90}
      - {series: 'process_start_time_seconds{job="recod",instance="c"}', values: 0x90}
      - {series: 'recod_local_cache_saved_timestamp_seconds{job="recod",instance="c",store="local"}', values: 0x90}
      - {series: 'recod_overload_refusals_total{instance="c",limit="wait"}', values: 0+600x90}
      - {series: 'recod_local_cache_evictions_total{instance="c",store="local"}', values: 0+5000x90}
      - {series: 'recod_local_cache_entries{instance="c",store="local"}', values: 10000x90}
      - {series: 'recod_webhook_posts_total{instance="c",result="failed"}', values: 0+6x90}
      - {series: 'go_goroutines{job="recod",instance="c"}', values: 0+500x90}
      - {series: 'process_open_fds{job="recod",instance="d"}', values: 60000x90}
      - {series: 'process_max_fds{job="recod",instance="d"}', values: 65536x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="RecodNodeDown"}', value: 1}
          - {labels: '{alertname="RecodCrashLooping"}', value: 1}
          - {labels: '{alertname="RecodOverloaded"}', value: 1}
          - {labels: '{alertname="RecodCacheThrashing"}', value: 1}
          - {labels: '{alertname="RecodCacheNotSaved"}', value: 1}
          - {labels: '{alertname="RecodWebhookFailing"}', value: 1}
          - {labels: '{alertname="RecodLeaking"}', value: 2}

  - name: hosts
    interval: 1m
    input_series:
      - {series: 'up{job="node",instance="g"}', values: 0x40}
      - {series: 'node_cpu_seconds_total{instance="h",mode="idle"}', values: 0+3x40}
      - {series: 'node_memory_MemAvailable_bytes{instance="h"}', values: 5x40}
      - {series: 'node_memory_MemTotal_bytes{instance="h"}', values: 100x40}
      - {series: 'node_filesystem_avail_bytes{mountpoint="/filling"}', values: 200-1x40}
      - {series: 'node_filesystem_size_bytes{mountpoint="/filling"}', values: 1000x40}
      - {series: 'node_filesystem_readonly{mountpoint="/filling"}', values: 0x40}
      - {series: 'node_filesystem_avail_bytes{mountpoint="/full"}', values: 0x40}
      - {series: 'node_filesystem_size_bytes{mountpoint="/full"}', values: 1000x40}
      - {series: 'node_filesystem_readonly{mountpoint="/full"}', values: 0x40}
      - {series: 'node_time_seconds{instance="h"}', values: 5+60x40}
      - {series: 'node_netstat_TcpExt_ListenDrops{instance="h"}', values: 0+600x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="HostExporterDown"}', value: 1}
          - {labels: '{alertname="HostCPUBusy"}', value: 1}
          - {labels: '{alertname="HostMemoryLow"}', value: 1}
          - {labels: '{alertname="HostDiskFilling"}', value: 2}
          - {labels: '{alertname="HostClockSkewed"}', value: 1}
          - {labels: '{alertname="HostDroppingConnections"}', value: 1}
