groups:
  - name: kubellows
    rules:
      - alert: KubellowsNoLeader
        expr: absent(kubellows_leader{job="kubellows"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica of kubellows is serving, so the cluster cannot scale.
      - alert: KubellowsAutoscalerSilent
        expr: min by (namespace, job) (kubellows_refresh_age_seconds{job="kubellows"}) > 180
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The autoscaler has stopped calling kubellows, so the cluster does not scale. Restart it, and read its log.
      - alert: KubellowsGroupNotLoaded
        expr: max by (namespace, job, group) (kubellows_group_loaded{job="kubellows"}) == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The size of group {{ $labels.group }} is not known, so the autoscaler does not see it.
      - alert: KubellowsDriverUnreachable
        expr: max by (namespace, job, group) (kubellows_group_condition{job="kubellows", condition="DriverReachable", status="False"}) == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The driver of group {{ $labels.group }} is failing, so the group cannot scale.
      - alert: KubellowsMembersFailing
        expr: max by (namespace, job, group) (max_over_time(kubellows_group_members{job="kubellows", phase="failed"}[20m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Machines of group {{ $labels.group }} keep failing to come up.
      - alert: KubellowsDeletionStuck
        expr: max by (namespace, job, group) (kubellows_group_members{job="kubellows", phase="deleting"}) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Group {{ $labels.group }} has been deleting machines for an hour without a break.
      - alert: KubellowsUnmatchedMachines
        expr: max by (namespace, job, group) (kubellows_group_unmatched_machines{job="kubellows"}) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Group {{ $labels.group }} has machines that are no member, which nothing will delete.
      - alert: KubellowsWatchStale
        expr: max by (namespace, job, resource) (kubellows_watch_fresh{job="kubellows"}) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: kubellows cannot watch {{ $labels.resource }}.
      - alert: KubellowsConfigRefused
        expr: min by (namespace, job) (kubellows_config_last_reload_successful{job="kubellows"}) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: kubellows refused its new configuration and runs on the old one. A restarted pod may not start.
      - alert: KubellowsCertificateExpiring
        expr: min by (namespace, job) (kubellows_certificate_expiry_timestamp_seconds{job="kubellows"}) - time() < 14 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The server certificate of kubellows expires within 14 days.
