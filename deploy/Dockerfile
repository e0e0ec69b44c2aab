# Build it from the repository's root: docker build --file deploy/Dockerfile .

FROM rust:1.95-bookworm AS build
RUN rustup target add wasm32-wasip2
WORKDIR /source
COPY . .
RUN cargo install --locked --path host --root /usr/local

FROM node:22-bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git ripgrep \
 && rm -rf /var/lib/apt/lists/* \
 && npm install --global @opencode/cli@2.2.5
COPY --from=build /usr/local/bin/chamberlain /usr/local/bin/

# The home and OpenCode's sessions are both below this folder.
USER node
VOLUME /home/node
WORKDIR /home/node

EXPOSE 3000
ENTRYPOINT ["chamberlain"]
CMD ["serve", "--host", "0.0.0.0"]
