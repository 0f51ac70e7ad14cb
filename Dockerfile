# Any Debian-based image with Node 20.19 or later and npm.
ARG BASE_IMAGE=node:24-bookworm-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund --cache /tmp/npm && rm -rf /tmp/npm
COPY . .
# Packing builds the package, and leaves what ships to the `files` of package.json. Of the dependencies, only what Node
# can load and their licences stay: types and source maps are most of their size.
RUN npm pack --pack-destination /tmp \
    && mkdir /opt/kubellows \
    && tar -xzf /tmp/kubellows-*.tgz -C /opt/kubellows --strip-components 1 \
    && chmod +x /opt/kubellows/dist/cli/main.js \
    && npm prune --omit dev --ignore-scripts --no-audit --no-fund \
    && rm -rf node_modules/@types node_modules/undici-types \
    && find node_modules -type f \( -name '*.ts' -o -name '*.[cm]ts' -o -name '*.map' -o -name '*.md' \) \
        ! -iname '*licen[cs]e*' ! -iname '*notice*' -delete \
    && find node_modules -type d -empty -delete \
    && cp -a node_modules /opt/kubellows

FROM ${BASE_IMAGE}
# What the ipmi and libvirt drivers run. Set it to "" for a smaller image, or add what an exec driver needs.
ARG PACKAGES="ipmitool libvirt-clients openssh-client"
# The link in /node_modules lets a driver that is mounted anywhere import "kubellows". The home is open so that another
# runAsUser can read what is mounted there.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        --option 'DPkg::Options::=--path-exclude=/usr/share/locale/*' ca-certificates tini ${PACKAGES} \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 kubellows \
    && useradd --uid 65532 --gid 65532 --no-log-init --create-home kubellows \
    && chmod 755 /home/kubellows \
    && ln -s /opt/kubellows/dist/cli/main.js /usr/local/bin/kubellows \
    && mkdir /node_modules \
    && ln -s /opt/kubellows /node_modules/kubellows
COPY --from=build /opt/kubellows /opt/kubellows

# /tmp is the one place that has to be writable.
ENV NODE_ENV=production XDG_CACHE_HOME=/tmp/cache
USER 65532:65532
EXPOSE 8086 8087
# tini reaps what a driver's programs leave behind, which Node as process 1 would not.
ENTRYPOINT ["tini", "--", "kubellows"]
CMD ["serve", "--config", "/etc/kubellows/kubellows.yaml"]
