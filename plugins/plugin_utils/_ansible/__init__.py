"""How the action plugins run a module and print, and every use of a private name of Ansible."""
