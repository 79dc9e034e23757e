# These expect the workers under job="banditstream". docs/deployment.md says what to do about each.
groups:
  - name: banditstream
    rules:
      - alert: BanditstreamDown
        expr: absent(banditstream_ready{job="banditstream"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No worker is ready.}
      - alert: BanditstreamWorkerNotReady
        expr: up{job="banditstream"} == 0 or banditstream_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is not ready."}
      - alert: BanditstreamPartitionsUnowned
        expr: sum by (job) (banditstream_partitions) < max by (job) (banditstream_group_partitions)
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Some partitions have no worker, and their lag is not measured."}
      - alert: BanditstreamRestoreSlow
        expr: banditstream_partitions{state="restoring"} > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is still restoring partitions."}
      - alert: BanditstreamFallingBehind
        expr: sum by (job) (banditstream_lag_records) > 100000
        for: 10m
        labels: {severity: critical}
        annotations: {summary: Over 100000 records are waiting.}
      - alert: BanditstreamListsSlow
        expr: >-
          histogram_quantile(0.99,
            sum by (job, le) (rate(banditstream_click_to_list_seconds_bucket[5m]))) > 2
        for: 10m
        labels: {severity: warning}
        annotations: {summary: One click in 100 waits over 2 seconds for its list.}
      - alert: BanditstreamCommitsFailing
        expr: increase(banditstream_commit_failures_total[10m]) > 5
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} keeps failing to commit."}
      - alert: BanditstreamDeadLetters
        expr: >-
          sum by (job) (rate(banditstream_dead_letters_total[5m]))
            > 0.01 * sum by (job) (rate(banditstream_events_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 1% of records are rejected.}
      - alert: BanditstreamClicksNotJoining
        expr: >-
          avg by (job) (banditstream_join_ratio) < 0.5
            and sum by (job) (rate(banditstream_events_total{type="click"}[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: Under half of the clicks find their impression.}
      - alert: BanditstreamModelStale
        expr: >-
          banditstream_model_age_seconds > 300
            and on (job) sum by (job) (rate(banditstream_events_total{type="impression"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is not learning from the traffic."}
      - alert: BanditstreamNoArticles
        expr: banditstream_live_articles == 0 and banditstream_ready == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has no live article, so lists are empty."}
      - alert: BanditstreamNoEvents
        expr: sum by (job) (rate(banditstream_events_total[10m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: No events are arriving.}
