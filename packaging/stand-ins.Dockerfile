# Stand-ins for the published images that the project names, so that `make image` and its tests need no registry.

# For `swift`. The machine's own toolchain is mounted at /opt/swift.
FROM localhost/pingate-debian AS swift
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        binutils-gold gcc libcurl4t64 libncurses6 libsqlite3-0 libstdc++-14-dev libxml2 tzdata
ENV PATH=/opt/swift/bin:/usr/sbin:/usr/bin

# For `nginx`.
FROM localhost/pingate-debian AS nginx
RUN apt-get update \
    && apt-get install -y --no-install-recommends nginx openssl \
    && useradd --system nginx
