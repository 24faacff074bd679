---
scenario:
  name: audit
  test_sequence: [converge, idempotence, verify]
