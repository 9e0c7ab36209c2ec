# Swift 6.3 has no image of Debian 13. The binary finds out at run time what its OpenSSL can do.
FROM swift:6.3-bookworm AS build
WORKDIR /src
COPY scripts scripts
RUN scripts/setup build
COPY . .
RUN make build

FROM debian:trixie-slim AS runtime
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates libcares2 libexpat1 libidn2-0 libnghttp2-14 libp11-kit0 libpq5 libpsl5t64 libsodium23 \
        libsqlite3-0 libssl3t64 libstdc++6 libyaml-0-2 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin pingate \
    && install -d -o pingate -g pingate -m 700 /var/lib/pingate \
    && install -d -o pingate -g pingate /srv/pingate-ca
COPY --from=build /src/.build/release/pingate /usr/local/bin/
COPY packaging/container/ /usr/local/bin/
ENV PINGATE_CONFIG=/etc/pingate/pingate.yaml CREDENTIALS_DIRECTORY=/run/secrets

# The caller in docker-compose.yml.
FROM runtime AS client
RUN apt-get update && apt-get install -y --no-install-recommends curl && rm -rf /var/lib/apt/lists/*
USER 10001:10001

FROM runtime AS gateway
USER 10001:10001
EXPOSE 3128 9128
HEALTHCHECK --interval=5s --timeout=15s --start-period=10s CMD ["pingate-ready", "9128"]
ENTRYPOINT ["pingate"]
CMD ["serve"]
