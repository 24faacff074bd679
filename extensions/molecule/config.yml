---
# tests/integration/test_molecule.py starts the lab, and runs each scenario against it.
prerun: false
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/../inventory.yml
scenario:
  test_sequence: [converge, idempotence, verify, cleanup]
