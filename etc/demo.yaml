# What `./dev run` starts, on the simulated fabric of fabrics/demo.net. Everything listens on loopback.
roles:
  storage: ["storage*"]
  management: ["admin*"]
metrics: 127.0.0.1:9315
web: 127.0.0.1:9316
telemetry:
  interval: 2s
