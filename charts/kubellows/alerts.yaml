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
      - alert: KubellowsGroupStalled
        expr: max by (namespace, job, group) (kubellows_group_condition{job="kubellows", condition="Operational", status="False"}) == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: kubellows cannot do part of its work for group {{ $labels.group }}. Its condition Operational says which.
      - alert: KubellowsMembersFailing
        # The autoscaler removes a failed member within a second, so only the counter sees it.
        expr: |
          sum by (namespace, job, group) (increase(kubellows_members_failed_total{job="kubellows"}[1h])) > 0
          and max by (namespace, job, group) (kubellows_group_last_launch_failed{job="kubellows"}) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A machine of group {{ $labels.group }} failed to come up, and none has joined since. Its condition CanGrow says why.
      - alert: KubellowsMembersOftenFailing
        expr: |
          sum by (namespace, job, group) (increase(kubellows_members_failed_total{job="kubellows"}[1h])) >= 3
          > sum by (namespace, job, group) (increase(kubellows_members_created_total{job="kubellows"}[1h])) / 4
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: More than a quarter of the new machines of group {{ $labels.group }} failed in the last hour.
      - alert: KubellowsGroupChurning
        expr: |
          sum by (namespace, job, group) (increase(kubellows_members_removed_total{job="kubellows"}[1h])) >= 10
          > 3 * max by (namespace, job, group) (max_over_time(kubellows_group_target_size{job="kubellows"}[1h]))
        for: 30m
        labels: { severity: info }
        annotations:
          summary: Group {{ $labels.group }} has gone through three times its size in machines within an hour.
      - alert: KubellowsRolloutHalted
        expr: max by (namespace, job, group) (kubellows_group_rollout_halted{job="kubellows"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Replacement in group {{ $labels.group }} has halted. Its condition UpToDate says why.
      - alert: KubellowsNodeNotReady
        expr: max by (namespace, job, group) (kubellows_group_unready_members{job="kubellows"}) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Group {{ $labels.group }} has had a Node that is not ready for half an hour.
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
      - alert: KubellowsAbandonedMachines
        expr: max by (namespace, job, group) (kubellows_abandoned_machines{job="kubellows"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Group {{ $labels.group }} is no longer configured but still has machines, which nothing will delete.
      - alert: KubellowsAbandonedCheckFailing
        expr: max by (namespace, job) (kubellows_abandoned_check_failing{job="kubellows"}) == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: kubellows cannot tell whether removed groups have left machines behind. Its status says why.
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
