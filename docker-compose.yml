# Elasticsearch and Kibana for one machine: `docker compose up --detach --wait`, then --engine http://localhost:9200.
# Security is off, so the ports are open on loopback only. docs/cluster.md says how to use a secured cluster.
name: topiclink

services:
  elasticsearch:
    image: docker.elastic.co/elasticsearch/elasticsearch:8.19.6
    environment:
      discovery.type: single-node
      xpack.security.enabled: "false"
      # By default no shard is placed on a disk that is 90% full, as a laptop's may be with 50 GB to spare.
      cluster.routing.allocation.disk.watermark.low: 2gb
      cluster.routing.allocation.disk.watermark.high: 1gb
      cluster.routing.allocation.disk.watermark.flood_stage: 500mb
      ES_JAVA_OPTS: -Xms2g -Xmx2g
    ports:
      - 127.0.0.1:9200:9200
    volumes:
      - indices:/usr/share/elasticsearch/data
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://localhost:9200/_cluster/health?wait_for_status=yellow&timeout=5s"]
      interval: 10s
      timeout: 10s
      retries: 30

  kibana:
    image: docker.elastic.co/kibana/kibana:8.19.6
    environment:
      ELASTICSEARCH_HOSTS: http://elasticsearch:9200
    ports:
      - 127.0.0.1:5601:5601
    depends_on:
      elasticsearch:
        condition: service_healthy
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://localhost:5601/api/status"]
      interval: 10s
      timeout: 10s
      retries: 30

volumes:
  indices:
