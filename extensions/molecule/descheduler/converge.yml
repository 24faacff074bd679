---
- name: Deploy the descheduler
  hosts: lab
  gather_facts: false
  roles:
    - role: evenkeel.k8s.descheduler
      descheduler_kind: Deployment
      descheduler_policy:
        apiVersion: descheduler/v1alpha1
        kind: DeschedulerPolicy
        strategies:
          RemoveDuplicates:
            enabled: true
