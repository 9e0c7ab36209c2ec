global:
  scrape_interval: 5s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: pingate
    authorization:
      credentials_file: /run/secrets/pingate.console.secret
    static_configs:
      - targets: ["gateway:9128"]
