---
# The image holds only what the collection needs. The collection itself comes with the project.
version: 3
images:
  base_image:
    name: almalinux:10
dependencies:
  python_interpreter:
    package_system: python3
    python_path: /usr/bin/python3
  ansible_core:
    package_pip: ansible-core>=2.18
  ansible_runner:
    package_pip: ansible-runner
  system:
    - openssh-clients # The job Patch the nodes reaches them over SSH.
    - sshpass # for a credential that has a password
  python: ../../requirements.txt
