# Scrapes the daemons that the files in targets/ list. A soak writes them.
# For a real fleet, list its monitor ports, and scrape every 15s or so.
global:
  scrape_interval: 2s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: brine
    file_sd_configs:
      - files:
          - targets/*.json
