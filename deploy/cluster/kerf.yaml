# What every node of compose.yaml shares. Roles and names are on their command
# lines, and secrets in their environment.
data-dir: /var/lib/kerf

# Only the containers and this machine's loopback reach these ports. Anywhere
# else, use tokens in place of behind-auth-proxy.
listen: ["0.0.0.0:3100"]
behind-auth-proxy: true
allow-host: [gateway-1, gateway-2, federator-1, federator-2]
peer-listen: "0.0.0.0:3101"

kafka-brokers: ["kafka:9092"]
kafka-partitions: 4
kafka-replicas: 1 # there is one broker
catalog: postgres://kerf@postgres/kerf?sslmode=disable
store: s3://kerf?endpoint=http://s3:8333&use_path_style=true&region=us-east-1&request_checksum_calculation=when_required
disk-cache-mib: 1024
