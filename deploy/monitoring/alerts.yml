groups:
  - name: ranvier
    rules:
      - alert: RanvierVersionHeld
        expr: max by (model, version, cause) (ranvier_version_held{cause!="waiting"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} version {{ $labels.version }} is held back ({{ $labels.cause }}); POST /v2/repository/index says why"
      - alert: RanvierDrift
        expr: max by (model) (ranvier_drifted) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The traffic to {{ $labels.model }} has drifted; GET /v1/models/{{ $labels.model }}/drift names the features"
      - alert: RanvierLoadFailure
        expr: max(ranvier_load_failures) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A version fails to load; POST /v2/repository/index says why"
