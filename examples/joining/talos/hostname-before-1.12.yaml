# In place of hostname.yaml, for a worker.yaml that has no HostnameConfig document.
machine:
  network:
    hostname: "{{ kubellows.name }}"
