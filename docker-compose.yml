# docker compose up                          Ranvier, on http://127.0.0.1:3000
# docker compose up ranvier-gpu              on a GPU, at port 3001
# docker compose --profile load up           with a minute of Locust
# docker compose --profile monitoring up     with Prometheus on 9090 and a Grafana dashboard on 3030
x-service: &service
  environment:
    RANVIER_API_KEYS: ${RANVIER_API_KEYS:-}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 70s
  restart: unless-stopped

services:
  ranvier:
    <<: *service
    build: {context: ., target: cpu}
    ports: ["127.0.0.1:3000:3000"]

  ranvier-gpu:
    <<: *service
    profiles: [gpu]
    build: {context: ., target: cuda}
    ports: ["127.0.0.1:3001:3000"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  locust:
    profiles: [load]
    build:
      dockerfile_inline: |
        FROM locustio/locust:2.49.0
        RUN pip install --no-cache-dir pillow
    command: -f /locustfile.py --headless -H http://ranvier:3000
    environment:
      RANVIER_API_KEYS: ${RANVIER_API_KEYS:-}
    volumes: ["./loadtest/locustfile.py:/locustfile.py:ro"]
    depends_on:
      ranvier: {condition: service_healthy}

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    volumes:
      - ./deploy/monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboard.json
    volumes:
      - ./deploy/monitoring/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./deploy/monitoring/dashboard.json:/etc/grafana/dashboard.json:ro
    ports: ["127.0.0.1:3030:3000"]
