rule_files: [../../deploy/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'ranvier_drifted{model="m", version="1"}', values: 0 1x3 0 1x20}
      - {series: 'ranvier_version_held{model="m", version="2", cause="failures"}', values: 1x5}
      - {series: 'ranvier_version_held{model="m", version="1", cause="none"}', values: 0x5}
      - {series: ranvier_load_failures, values: 0 1x9}
    alert_rule_test:
      - {eval_time: 12m, alertname: RanvierDrift, exp_alerts: []}
      - eval_time: 20m
        alertname: RanvierDrift
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations: {summary: The traffic to m has drifted; GET /v1/models/m/drift names the features}
      - eval_time: 1m
        alertname: RanvierVersionHeld
        exp_alerts:
          - exp_labels: {model: m, version: "2", cause: failures, severity: warning}
            exp_annotations: {summary: m version 2 is held back (failures); POST /v2/repository/index says why}
      - eval_time: 8m
        alertname: RanvierLoadFailure
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A version fails to load; POST /v2/repository/index says why}
