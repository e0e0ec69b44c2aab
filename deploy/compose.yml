# Two hosts and their database. In this folder:
#
#   openssl rand -hex 32 > chamberlain.key
#   export DATABASE_PASSWORD=$(openssl rand -hex 16) PROJECT=/path/to/a/checkout
#   docker compose up --build
#   docker compose exec first chamberlain host list
#
# The hosts run as user 1000, who must be able to read the key and to write in the project.
# Keep the password: the database is made with it.

x-host: &host
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  # Running calls have 10 s to finish.
  stop_grace_period: 30s
  depends_on:
    database:
      condition: service_healthy
  environment:
    CHAMBERLAIN_DATABASE_URL: postgres://chamberlain:${DATABASE_PASSWORD:?}@database/chamberlain
    CHAMBERLAIN_KEY_FILE: /run/secrets/key
  secrets: [key]
  # Users' runtimes need namespaces, which Docker's defaults refuse. For users, add:
  # security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: chamberlain
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=chamberlain]
      interval: 2s
      retries: 30
    volumes: ["database:/var/lib/postgresql/data"]

  first:
    <<: *host
    hostname: first
    command: serve --host 0.0.0.0 --port 3001 --advertise http://first:3001 --project /srv/app
    ports: ["127.0.0.1:3001:3001"]
    volumes: ["first:/home/node", "${PROJECT:?}:/srv/app"]

  second:
    <<: *host
    hostname: second
    command: serve --host 0.0.0.0 --port 3002 --advertise http://second:3002 --project /srv/app
    ports: ["127.0.0.1:3002:3002"]
    volumes: ["second:/home/node", "${PROJECT:?}:/srv/app"]

secrets:
  key:
    file: chamberlain.key

volumes:
  database:
  first:
  second:
