---
scenario:
  name: metrics_server
