# Temporal on PostgreSQL, its UI, and Fanfold workers, on one machine. See docs/deployment.md.
#   . deploy/host.env
#   docker compose up --detach --build --scale worker=3
#   docker compose --profile serve up --detach   # also the triggers of the pipelines in deploy/pipelines
name: fanfold

x-database: &database
  POSTGRES_SEEDS: postgres
  POSTGRES_USER: temporal
  POSTGRES_PWD: &password ${POSTGRES_PASSWORD:-temporal}

x-job: &job
  image: temporalio/admin-tools:${TEMPORAL_VERSION:-1.30.1}
  entrypoint: [/bin/sh]
  volumes: ['./deploy/temporal:/deploy:ro']
  restart: 'no'

services:
  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *password
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      # Over TCP, since the server that initialises the database answers on its socket too.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 2s
      retries: 60
    restart: unless-stopped

  schema:
    <<: *job
    command: [/deploy/schema.sh]
    environment: *database
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:${TEMPORAL_VERSION:-1.30.1}
    environment:
      <<: *database
      DB: postgres12
      DB_PORT: 5432
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /deploy/dynamic-config.yaml
    volumes: ['./deploy/temporal:/deploy:ro']
    ports: ['127.0.0.1:7233:7233']
    depends_on:
      schema: { condition: service_completed_successfully }
    restart: unless-stopped

  namespace:
    <<: *job
    command: [/deploy/namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    depends_on: [temporal]

  temporal-ui:
    image: temporalio/ui:2.34.0
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_CSRF_COOKIE_INSECURE: 'true'
    ports: ['127.0.0.1:8233:8080']
    depends_on:
      namespace: { condition: service_completed_successfully }
    restart: unless-stopped

  worker:
    build: .
    # The user on the host writes to both folders too, so the worker takes that user's ids.
    user: ${FANFOLD_USER:-1000:1000}
    volumes:
      - ./deploy/store:/data/store
      - ./deploy/files:/data/files
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    env_file:
      - { path: deploy/worker.env, required: false }
    # Docker picks a free port for each replica's metrics.
    ports: ['127.0.0.1::9464']
    init: true
    cap_drop: [ALL]
    # Items in flight get 20 s to finish.
    stop_grace_period: 30s
    depends_on:
      namespace: { condition: service_completed_successfully }
    restart: unless-stopped

  serve:
    build: .
    # It would not start with no pipeline to serve.
    profiles: [serve]
    entrypoint:
      [/bin/sh, -c, 'exec fanfold serve --host 0.0.0.0 --port 8080 /data/pipelines/*.yaml "$$@"', serve]
    user: ${FANFOLD_USER:-1000:1000}
    volumes:
      - ./deploy/store:/data/store
      - ./deploy/pipelines:/data/pipelines:ro
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    # Only the webhooks' secrets: what faces the network does not get the workers'.
    env_file:
      - { path: deploy/serve.env, required: false }
    ports: ['127.0.0.1:8278:8080']
    init: true
    cap_drop: [ALL]
    # Requests in flight get 20 s to finish.
    stop_grace_period: 30s
    depends_on:
      namespace: { condition: service_completed_successfully }
    restart: unless-stopped

volumes:
  postgres:
