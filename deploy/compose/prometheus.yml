global:
  scrape_interval: 5s
scrape_configs:
  - job_name: pingate
    static_configs:
      - targets: ["gateway:9128"]
