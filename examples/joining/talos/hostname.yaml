# Talos takes the seed's hostname only from a seed that also has a network-config.
apiVersion: v1alpha1
kind: HostnameConfig
auto: "off"
hostname: "{{ kubellows.name }}"
