#cloud-config
write_files:
  - path: /etc/rancher/rke2/config.yaml
    permissions: "0600"
    content: |
      # The supervisor's port, not the API server's.
      server: https://192.0.2.10:9345
      # With the CA's hash in it, the agent checks the server before it sends the token.
      token: "K100000000000000000000000000000000000000000000000000000000000000000::{{ kubellows.joinToken }}"
      node-name: "{{ kubellows.name }}"
      node-label: [{{ kubellows.labels }}]
      node-taint: [{{ kubellows.taints }}]
runcmd:
  - set -e
  - curl --fail --silent --show-error --location --retry 5 --output /run/install-rke2.sh https://get.rke2.io
  - INSTALL_RKE2_TYPE=agent INSTALL_RKE2_VERSION=v1.34.1+rke2r1 sh /run/install-rke2.sh
  - systemctl enable --now --no-block rke2-agent.service
