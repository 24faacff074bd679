---
galaxy_info:
  author: The evenkeel.k8s developers
  description: Rebalance pods without an outage, and say what moved, what stayed and why.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  galaxy_tags: [kubernetes]
dependencies: []
