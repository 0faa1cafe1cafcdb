# The data is in PostgreSQL and the journal is in Kafka, so every node and the nightly build share them.

stores:
  local: {type: local, size: 256MiB}
  db: {type: postgres, url: "${DATABASE_URL}"}

defaults:
  tiers: [{store: local, ttl: 10s}, db]

# Each message is one watch, as in {"uid": "7", "item": "v42"}.
inputs:
  site: {kafka: {brokers: "${KAFKA_BROKERS}", topic: watches}, event: watch}

# recod creates this topic. A build sees the watches of the last 90 days.
journal:
  keep: 90d
  kafka: {brokers: "${KAFKA_BROKERS}", topic: recod-journal}
