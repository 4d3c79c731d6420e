# The user's cluster file, with what `ray up` adds once it has made the network and the identity.
cluster_name: report
max_workers: 1
idle_timeout_minutes: 60

provider:
  type: azure
  location: westus2
  resource_group: group
  subscription_id: 00000000-0000-0000-0000-000000000000
  use_internal_ips: true
  unique_id: ab12
  msi: identity
  nsg: security-group
  subnet: subnet

auth:
  ssh_user: root
  ssh_private_key: /root/ray_bootstrap_key.pem

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    max_workers: 0
    node_config:
      azure_arm_parameters: {vmSize: Standard_D2s_v3}
  scarce:
    resources: {CPU: 1}
    min_workers: 0
    max_workers: 1
    node_config:
      azure_arm_parameters: {vmSize: Standard_NC6s_v3}

file_mounts: {}
initialization_commands: []
setup_commands: []
head_setup_commands: []
worker_setup_commands: []
worker_start_ray_commands:
  - ray start --address=$RAY_HEAD_IP:6379 --num-cpus=1 --object-store-memory=100000000
