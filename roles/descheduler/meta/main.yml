---
galaxy_info:
  author: The evenkeel.k8s developers
  description: Deploy the upstream descheduler as a CronJob, a Job or a Deployment.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  galaxy_tags: [kubernetes]
dependencies: []
