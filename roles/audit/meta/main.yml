---
galaxy_info:
  author: The evenkeel.k8s developers
  description: Report node utilization and audit the requests, limits and budgets of workloads.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  galaxy_tags: [kubernetes]
dependencies: []
