# A gateway, a bank that requires mutual TLS, a client with no other way out, and Prometheus.
#
#   deploy/compose/prepare
#   docker compose up --build --detach gateway prometheus
#   docker compose run --build --rm client
name: pingate

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Compose mounts a secret with the permissions that it has on the host.
  group_add: ["${SECRETS_GROUP:?run deploy/compose/prepare first}"]

services:
  # Fills the keychain, and ends.
  provision:
    <<: *confined
    build: {context: ., target: gateway}
    entrypoint: [pingate-provision, /var/lib/pingate, /run/secrets, /srv/pingate-ca/ca.pem]
    healthcheck: {disable: true}
    secrets: [pingate-key, payments.p12, payments.password, pingate.console.secret]
    volumes: ["state:/var/lib/pingate", "ca:/srv/pingate-ca"]
    network_mode: none

  gateway:
    <<: *confined
    build: {context: ., target: gateway}
    environment: {PINGATE_CONFIG: /etc/pingate/config/compose.yaml}
    secrets: [pingate-key]
    volumes:
      - ./config:/etc/pingate/config:ro
      # One by one, since the folder also holds keys.
      - ./certs/dev/bank-root.pem:/etc/pingate/certs/dev/bank-root.pem:ro
      - ./certs/dev/bank-ca.pem:/etc/pingate/certs/dev/bank-ca.pem:ro
      - ./certs/dev/bank-backup-ca.pem:/etc/pingate/certs/dev/bank-backup-ca.pem:ro
      - state:/var/lib/pingate
    networks: [services, outside, monitoring]
    depends_on:
      provision: {condition: service_completed_successfully}
      partner: {condition: service_started}
    stop_grace_period: 45s
    restart: unless-stopped

  partner:
    <<: *confined
    image: nginx:1.28
    user: nginx
    entrypoint: [nginx, -e, stderr, -c, /etc/partner/nginx.conf]
    volumes:
      - ./deploy/compose/partner.conf:/etc/partner/nginx.conf:ro
      - ./certs/dev/bank-server.pem:/etc/partner/certs/bank-server.pem:ro
      - ./certs/dev/bank-server.key:/etc/partner/certs/bank-server.key:ro
      - ./certs/dev/bank-client-ca.pem:/etc/partner/certs/bank-client-ca.pem:ro
    networks: [outside]

  client:
    <<: *confined
    build: {context: ., target: client}
    entrypoint: [pingate, run, --proxy, "gateway:3128", --ca, /srv/pingate-ca/ca.pem, --]
    command: [curl, -sS, --fail, "https://api.bank.example/balance"]
    volumes: ["ca:/srv/pingate-ca:ro"]
    networks: [services]
    depends_on:
      gateway: {condition: service_healthy}

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    entrypoint:
      - prometheus
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus/data
      - --web.listen-address=0.0.0.0:9090
    secrets: [pingate.console.secret]
    volumes:
      - ./deploy/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - metrics:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    networks: [monitoring]

networks:
  # No route leads out of this one.
  services:
    internal: true
    ipam: {config: [{subnet: 172.30.10.0/24}]}
  outside: {}
  monitoring: {}

volumes: {state: {}, ca: {}, metrics: {}}

secrets:
  pingate-key: {file: ./deploy/compose/keychain.key}
  pingate.console.secret: {file: ./deploy/compose/console.key}
  payments.p12: {file: ./certs/dev/payments.p12}
  payments.password: {file: ./certs/dev/payments.password}
