# promtool test rules deploy/prometheus/alerts-test.yml
rule_files: [alerts.yml]

tests:
  - name: a healthy worker
    interval: 1m
    input_series:
      - series: banditstream_ready{job="banditstream", instance="w"}
        values: 1+0x50
      - series: banditstream_group_partitions{job="banditstream", instance="w"}
        values: 8+0x50
      - series: banditstream_partitions{job="banditstream", instance="w", state="running"}
        values: 8+0x50
      - series: banditstream_partitions{job="banditstream", instance="w", state="restoring"}
        values: 0+0x50
      - series: banditstream_lag_records{job="banditstream", instance="w", partition="0"}
        values: 50+0x50
      - series: banditstream_click_to_list_seconds_bucket{job="banditstream", instance="w", le="1.0"}
        values: 0+100x50
      - series: banditstream_click_to_list_seconds_bucket{job="banditstream", instance="w", le="5.0"}
        values: 0+100x50
      - series: banditstream_click_to_list_seconds_bucket{job="banditstream", instance="w", le="+Inf"}
        values: 0+100x50
      - series: banditstream_commit_failures_total{job="banditstream", instance="w"}
        values: 1+0x50
      - series: banditstream_events_total{job="banditstream", instance="w", type="impression"}
        values: 0+2000x50
      - series: banditstream_events_total{job="banditstream", instance="w", type="click"}
        values: 0+100x50
      - series: banditstream_dead_letters_total{job="banditstream", instance="w", cause="json"}
        values: 0+1x50
      - series: banditstream_join_ratio{job="banditstream", instance="w"}
        values: 0.9+0x50
      - series: banditstream_model_age_seconds{job="banditstream", instance="w"}
        values: 1+0x50
      - series: banditstream_live_articles{job="banditstream", instance="w"}
        values: 100+0x50
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples: []

  - name: a worker with every symptom
    interval: 1m
    input_series:
      - series: banditstream_ready{job="banditstream", instance="w"}
        values: 1+0x50
      - series: banditstream_group_partitions{job="banditstream", instance="w"}
        values: 8+0x50
      - series: banditstream_partitions{job="banditstream", instance="w", state="running"}
        values: 2+0x50
      - series: banditstream_partitions{job="banditstream", instance="w", state="restoring"}
        values: 2+0x50
      - series: banditstream_lag_records{job="banditstream", instance="w", partition="0"}
        values: 0+10000x50
      - series: banditstream_click_to_list_seconds_bucket{job="banditstream", instance="w", le="1.0"}
        values: 0+50x50
      - series: banditstream_click_to_list_seconds_bucket{job="banditstream", instance="w", le="5.0"}
        values: 0+100x50
      - series: banditstream_click_to_list_seconds_bucket{job="banditstream", instance="w", le="+Inf"}
        values: 0+100x50
      - series: banditstream_commit_failures_total{job="banditstream", instance="w"}
        values: 0+1x50
      - series: banditstream_events_total{job="banditstream", instance="w", type="impression"}
        values: 0+2000x50
      - series: banditstream_events_total{job="banditstream", instance="w", type="click"}
        values: 0+100x50
      - series: banditstream_dead_letters_total{job="banditstream", instance="w", cause="json"}
        values: 0+50x50
      - series: banditstream_join_ratio{job="banditstream", instance="w"}
        values: 0.1+0x50
      - series: banditstream_model_age_seconds{job="banditstream", instance="w"}
        values: 0+60x50
      - series: banditstream_live_articles{job="banditstream", instance="w"}
        values: 0+0x50
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="BanditstreamPartitionsUnowned"}', value: 1}
          - {labels: '{alertname="BanditstreamRestoreSlow"}', value: 1}
          - {labels: '{alertname="BanditstreamFallingBehind"}', value: 1}
          - {labels: '{alertname="BanditstreamListsSlow"}', value: 1}
          - {labels: '{alertname="BanditstreamCommitsFailing"}', value: 1}
          - {labels: '{alertname="BanditstreamDeadLetters"}', value: 1}
          - {labels: '{alertname="BanditstreamClicksNotJoining"}', value: 1}
          - {labels: '{alertname="BanditstreamModelStale"}', value: 1}
          - {labels: '{alertname="BanditstreamNoArticles"}', value: 1}

  - name: a worker that does not answer
    interval: 1m
    input_series:
      - series: up{job="banditstream", instance="w"}
        values: 0+0x50
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="BanditstreamDown"}', value: 1}
          - {labels: '{alertname="BanditstreamWorkerNotReady"}', value: 1}

  - name: a silent site is one alert
    interval: 1m
    input_series:
      - series: banditstream_ready{job="banditstream", instance="w"}
        values: 1+0x50
      - series: banditstream_events_total{job="banditstream", instance="w", type="impression"}
        values: 7+0x50
      - series: banditstream_model_age_seconds{job="banditstream", instance="w"}
        values: 0+60x50
      - series: banditstream_join_ratio{job="banditstream", instance="w"}
        values: 0+0x50
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="BanditstreamNoEvents"}', value: 1}
