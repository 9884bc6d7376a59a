global:
  scrape_interval: 5s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: ranvier
    # Where the server has API keys, add: authorization: {credentials_file: /path/to/a/key}
    static_configs:
      - targets: ["ranvier:3000"]
