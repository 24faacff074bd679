---
scenario:
  name: descheduler
