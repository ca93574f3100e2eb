global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The rules and the dashboard know the nodes by this name.
  - job_name: plaza
    static_configs:
      - targets: ["plaza:8080"]
