---
# A rule file for Prometheus. For the Prometheus Operator, put `groups` under the `spec` of a PrometheusRule.
groups:
  - name: evenkeel
    rules:
      # 74 hours let a weekday schedule pass its weekend. The second half is for a job that has never succeeded.
      - alert: EvenkeelNoRecentSuccess
        expr: >-
          time() - evenkeel_last_success_timestamp_seconds{role="rebalance", dry_run="false"} > 74 * 3600
          or (evenkeel_last_run_success{role="rebalance", dry_run="false"} unless evenkeel_last_success_timestamp_seconds)
        labels:
          severity: warning
        annotations:
          summary: Rebalancing of {{ $labels.cluster }} has not succeeded for three days, or never has.
          description: If the schedule still runs, evenkeel_last_run_outcome and the report say how the last run ended.

      # Rebalancing also sees the holds that a drain has left.
      - alert: EvenkeelHold
        expr: evenkeel_holds{role="rebalance", dry_run="false"} > 0
        labels:
          severity: warning
        annotations:
          summary: A node, namespace or workload of {{ $labels.cluster }} is held, since a pod failed to start there.
          description: The report names it, and so does a run with --check. Mend the cause, and the next run clears this.

      # A pass that has ended sets the time to 0, so this fires at once. One that was killed shows after four hours.
      - alert: EvenkeelNodeLeftCordoned
        expr: >-
          evenkeel_cordoned_nodes{dry_run="false"} > 0
          and time() - evenkeel_batch_start_timestamp_seconds > 4 * 3600
        labels:
          severity: warning
        annotations:
          summary: A maintenance pass on {{ $labels.cluster }} has stopped with a node cordoned.
          description: Mend the cause and run the pass again, which goes on where it stopped and clears this.

      # A Pushgateway without --persistence.file forgets everything in a restart, which would silence the rules above.
      - alert: EvenkeelNoMetrics
        expr: absent(evenkeel_last_run_timestamp_seconds{role="rebalance", dry_run="false"})
        for: 74h
        labels:
          severity: warning
        annotations:
          summary: Prometheus has had no metrics of any rebalancing for three days.
          description: Check the schedule, and the node exporter's textfile folder or the Pushgateway.
