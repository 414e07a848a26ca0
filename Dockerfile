# A Fanfold worker. See docs/deployment.md.
ARG NODE_VERSION=24

FROM node:${NODE_VERSION}-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:${NODE_VERSION}-bookworm-slim
# Temporal's native client checks servers against the system's certificates, which the slim image lacks.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates \
  && rm -rf /var/lib/apt/lists/* \
  && install --directory --owner=node --group=node /data/files /data/store \
  && ln -s /app/dist/cli/main.js /usr/local/bin/fanfold
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist

# The store is outside the working folder, which is the root that pipelines may read and write.
ENV NODE_ENV=production FANFOLD_STORE=/data/store
WORKDIR /data/files
USER 1000:1000
EXPOSE 8080 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:8080/health').then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["fanfold", "worker", "--health", "0.0.0.0:8080", "--metrics", "0.0.0.0:9464"]
