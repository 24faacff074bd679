---
galaxy_info:
  author: The evenkeel.k8s developers
  description: Install metrics-server, unless someone else provides the metrics API.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  galaxy_tags: [kubernetes]
dependencies: []
