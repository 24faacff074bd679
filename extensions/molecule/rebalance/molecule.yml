---
scenario:
  name: rebalance
  test_sequence: [converge, idempotence, verify]
