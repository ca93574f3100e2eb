# For compose.cluster.yaml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The rules and the dashboard know the nodes by this name.
  - job_name: plaza
    # The compose file puts PLAZA_METRICS_TOKEN there.
    authorization:
      credentials_file: /run/secrets/metrics_token
    static_configs:
      - targets:
          - commands-1:8080
          - commands-2:8080
          - sales-1:8080
          - sales-2:8080
          - queries-1:8080
          - queries-2:8080
          - workers-1:8080
          - workers-2:8080
