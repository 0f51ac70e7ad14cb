# Any Debian-based image with Node 20.19 or later and npm.
ARG BASE_IMAGE=node:24-bookworm-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
# Packing builds the package, and leaves what ships to the `files` of package.json.
RUN npm pack --pack-destination /tmp \
    && mkdir /opt/kubellows \
    && tar -xzf /tmp/kubellows-*.tgz -C /opt/kubellows --strip-components 1 \
    && cp package-lock.json /opt/kubellows \
    && npm ci --prefix /opt/kubellows --omit dev --ignore-scripts --no-audit --no-fund

FROM ${BASE_IMAGE}
# What the ipmi and libvirt drivers run. Set it to "" for a smaller image, or add what an exec driver needs.
ARG PACKAGES="ipmitool libvirt-clients openssh-client"
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates tini ${PACKAGES} \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 kubellows \
    && useradd --uid 65532 --gid 65532 --no-log-init --create-home kubellows
COPY --from=build /opt/kubellows /opt/kubellows
# The link in /node_modules lets a driver that is mounted anywhere import "kubellows".
RUN chmod +x /opt/kubellows/dist/cli/main.js \
    && ln -s /opt/kubellows/dist/cli/main.js /usr/local/bin/kubellows \
    && mkdir /node_modules \
    && ln -s /opt/kubellows /node_modules/kubellows

# /tmp is the one place that has to be writable.
ENV NODE_ENV=production XDG_CACHE_HOME=/tmp/cache
USER 65532:65532
EXPOSE 8086 8087
# tini reaps what a driver's programs leave behind, which Node as process 1 would not.
ENTRYPOINT ["tini", "--", "kubellows"]
CMD ["serve", "--config", "/etc/kubellows/kubellows.yaml"]
