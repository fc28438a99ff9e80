services:
  passerby:
    build: .
    ports:
      - "${PASSERBY_BIND:-127.0.0.1}:8000:8000"
    environment:
      PASSERBY_API_KEY: ${PASSERBY_API_KEY:-}
      PASSERBY_CAMERAS: /cameras.toml
    volumes:
      - ./my-models:/models:ro
      - ./cameras.toml:/cameras.toml:ro
      - snapshots:/snapshots
    extra_hosts: ["host.docker.internal:host-gateway"]
    read_only: true
    tmpfs:
      - /tmp:mode=1777
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s
    logging:
      driver: json-file
      options: { max-size: 10m, max-file: "3" }

volumes:
  snapshots:
