# Neo4j for graphrec, and optionally its HTTP server. Both are reachable from this machine alone.
#   NEO4J_PASSWORD=... docker compose up --wait
#   NEO4J_PASSWORD=... GRAPHREC_TOKEN=... docker compose --profile serve up --detach
# The password has 8 characters or more, and no slash. The server waits for the first build.
services:
  # Neo4j's image prints a password that it cannot use, and would then restart for ever.
  check:
    image: neo4j:5.26.30-community
    network_mode: none
    environment:
      PASSWORD: "${NEO4J_PASSWORD:?Set NEO4J_PASSWORD, of 8 characters or more}"
    entrypoint:
      - sh
      - -c
      - |
        case "$$PASSWORD" in */*) ;; ????????*) exit 0 ;; esac
        echo "NEO4J_PASSWORD needs 8 characters or more, and no slash." >&2
        exit 1

  neo4j:
    image: neo4j:5.26.30-community
    restart: unless-stopped
    depends_on:
      check:
        condition: service_completed_successfully
    ports:
      - "127.0.0.1:7474:7474"
      - "127.0.0.1:7687:7687"
    environment:
      NEO4J_AUTH: "neo4j/${NEO4J_PASSWORD:?Set NEO4J_PASSWORD, of 8 characters or more}"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_server_memory_heap_max__size: 2G
      NEO4J_server_memory_pagecache_size: 2G
    volumes:
      - neo4j-data:/data
    healthcheck:
      # The image reads each NEO4J_* variable as a setting, so the password is taken from NEO4J_AUTH.
      test: ["CMD-SHELL", 'NEO4J_PASSWORD="$${NEO4J_AUTH#*/}" cypher-shell -u neo4j "RETURN 1"']
      interval: 10s
      timeout: 10s
      retries: 12
      start_period: 30s

  graphrec:
    profiles: [serve]
    build: .
    restart: unless-stopped
    depends_on:
      neo4j:
        condition: service_healthy
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      GRAPHREC_DB: bolt://neo4j:7687
      NEO4J_PASSWORD: "${NEO4J_PASSWORD:?Set NEO4J_PASSWORD, of 8 characters or more}"
      # The server refuses to start without one, as it listens on the container's every address.
      GRAPHREC_TOKEN: "${GRAPHREC_TOKEN:-}"
    volumes:
      # Its journal of live events, and its compiled kernels.
      - graphrec-home:/home/graphrec

volumes:
  graphrec-home:
  neo4j-data:
