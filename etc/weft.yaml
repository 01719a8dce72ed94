# Settings of weftd. None is needed; docs/configuration.md lists them all.
# Check this file with `weftd --check-config --config FILE`, and apply it with `weft reload`.

# port: mlx5_0:1

# manager:
#   priority: 10

# routing:
#   engine: auto

# roles:
#   storage: ["storage*"]

# metrics: 127.0.0.1:9315
# web: 127.0.0.1:9316
