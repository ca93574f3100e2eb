# From the repository's root: docker build -f docker/Dockerfile -t plaza .

# Both stages are the same Debian release, since the binary needs the C library that it was linked with.
FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    CARGO_PROFILE_DIST_STRIP=true cargo build --profile dist --locked --bin plaza \
    && cp target/dist/plaza /plaza

FROM debian:trixie-slim
# age encrypts scheduled backups.
RUN apt-get update && apt-get install --yes --no-install-recommends age && rm -rf /var/lib/apt/lists/*
# A new volume takes the owner of the folder that it covers.
RUN groupadd --gid 10001 plaza \
    && useradd --uid 10001 --gid plaza --home-dir /var/lib/plaza --no-create-home --shell /usr/sbin/nologin plaza \
    && install -d -o plaza -g plaza -m 700 /var/lib/plaza /var/lib/pictures /var/backups/plaza
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /plaza /usr/local/bin/
COPY LICENSE /usr/share/doc/plaza/

# By number, so that an orchestrator can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/plaza
ENV PLAZA_DIR=/var/lib/plaza PLAZA_LISTEN=0.0.0.0:8080
EXPOSE 8080
# Bash opens the connection itself, so the image needs no HTTP client.
HEALTHCHECK --interval=5s --timeout=5s --start-period=2m \
    CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/${PLAZA_LISTEN##*:} && printf 'GET /readyz HTTP/1.1\\r\\nHost: localhost\\r\\nConnection: close\\r\\n\\r\\n' >&3 && read -r _ status _ <&3 && [ $status = 200 ]"]
ENTRYPOINT ["plaza"]
CMD ["serve"]
