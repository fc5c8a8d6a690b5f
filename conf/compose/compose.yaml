# The dev topology. Start it with ./compose, which finds runsc and names the preview. See docs/deploy.md.
#
# Each sandbox has an internal network to itself and the proxy, so it has no neighbours. To add one, copy a service
# and its network, and give the proxy an address and a --listen there. Addresses are fixed: gVisor resolves no names.
name: postern

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  pull_policy: never
  logging: {driver: local}

x-postern: &postern
  <<: *confined
  image: ${POSTERN_IMAGE:-localhost/postern:0.1.0}
  restart: unless-stopped
  mem_limit: 512m
  pids_limit: 2048
  sysctls: {net.ipv4.ip_forward: 0}

x-sandbox: &sandbox
  <<: *confined
  image: ${SANDBOX_IMAGE:?name the workload's image in SANDBOX_IMAGE}
  runtime: ${SANDBOX_OCI_RUNTIME:-runsc}
  user: "65520:65520"
  working_dir: /workspace
  cpus: 1
  mem_limit: 1g
  memswap_limit: 1g
  pids_limit: 1024
  tmpfs:
    - /workspace:exec,uid=65520,gid=65520,size=512m
    - /tmp:exec,uid=65520,gid=65520,size=256m
  # Docker's resolver would pass names on, from the host. This is the container's own loopback, where nothing listens.
  dns: [127.0.0.1]
  sysctls: {net.ipv6.conf.all.disable_ipv6: 1}
  depends_on:
    fence: {condition: service_completed_successfully}
    proxy: {condition: service_started}

# The host takes no address on such a bridge.
x-unaddressed: &unaddressed
  com.docker.network.bridge.inhibit_ipv4: "true"

services:
  # The host would still hear a sandbox's broadcasts. This adds one rule to its nftables: drop what comes in from links
  # named postern-*.
  fence:
    <<: *confined
    image: ${POSTERN_IMAGE:-localhost/postern:0.1.0}
    command: [fence, --bridges]
    network_mode: host
    user: "0"
    cap_add: [NET_ADMIN]

  proxy:
    <<: *postern
    command:
      - proxy
      - --listen=10.201.1.2:3128
      - --listen=10.201.2.2:3128
      - --allowlist=/etc/postern/lists/allowlist.txt
      - --allow-private=all
      - --add-floor=10.201.0.0/16  # No rule leads to another sandbox, the router or the host's bridge.
    # The folder, not the file, so that an editor's new copy is seen.
    volumes: ["${POSTERN_LISTS:-./lists}:/etc/postern/lists:ro"]
    stop_grace_period: 30s
    networks:
      outside:
      batch: {ipv4_address: 10.201.1.2}
      preview: {ipv4_address: 10.201.2.2}

  sandbox:
    <<: *sandbox
    profiles: [batch]  # ./compose run --rm sandbox COMMAND
    environment:
      HOME: /tmp
      http_proxy: &batch-proxy http://10.201.1.2:3128
      https_proxy: *batch-proxy
      HTTP_PROXY: *batch-proxy
      HTTPS_PROXY: *batch-proxy
    networks:
      batch: {ipv4_address: 10.201.1.3}

  preview:
    <<: *sandbox
    command: [sh, -c, "${PREVIEW_COMMAND:-exec python3 -m http.server 8080}"]
    stop_grace_period: 1s
    environment:
      HOME: /tmp
      PORT: "8080"
      http_proxy: &preview-proxy http://10.201.2.2:3128
      https_proxy: *preview-proxy
      HTTP_PROXY: *preview-proxy
      HTTPS_PROXY: *preview-proxy
    networks:
      preview: {ipv4_address: 10.201.2.3}

  router:
    <<: *postern
    command:
      - router
      - --listen=10.201.3.2:8081  # Not on the preview's network.
      - --route=${PREVIEW_NAME:?start this with ./compose}=10.201.2.3:8080
    ports: ["127.0.0.1:${PREVIEW_PORT:-8081}:8081"]
    networks:
      visitors: {ipv4_address: 10.201.3.2}
      preview: {ipv4_address: 10.201.2.4}

networks:
  outside: {ipam: {config: [subnet: 10.201.0.0/29]}}
  visitors: {ipam: {config: [subnet: 10.201.3.0/29]}}
  batch:
    internal: true
    driver_opts: {<<: *unaddressed, com.docker.network.bridge.name: postern-batch}
    ipam: {config: [subnet: 10.201.1.0/29]}
  preview:
    internal: true
    driver_opts: {<<: *unaddressed, com.docker.network.bridge.name: postern-preview}
    ipam: {config: [subnet: 10.201.2.0/29]}
