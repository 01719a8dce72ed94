# Scrapes weftd and loads its alerts:  prometheus --config.file=prometheus.yml
# To use a Prometheus that you already have, copy the job and the rule file.

rule_files:
  - weft.rules.yml

scrape_configs:
  - job_name: weft
    scrape_interval: 15s  # As telemetry.interval; scraping more often gives the same counters again.
    static_configs:
      # One entry for each subnet, with its master and all its standbys. weftd listens on loopback until its `metrics`
      # setting names another address.
      - targets: ["127.0.0.1:9315"]
        labels:
          fabric: compute
