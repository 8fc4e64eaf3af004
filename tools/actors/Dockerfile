# The image of both Actors. The build context is the repository root, and Apify passes the Actor's directory:
#   docker build -f tools/actors/Dockerfile --build-arg ACTOR_PATH_IN_DOCKER_CONTEXT=tools/actors/runner .
FROM node:26-trixie-slim AS node

# Debian trixie or later, because orjson's wheel for Python 3.15 needs glibc 2.39.
FROM python:3.15-slim-trixie AS base
# Node.js needs libatomic1 and libstdc++6.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git libatomic1 libstdc++6 \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
COPY . /src
RUN python3 -m venv /opt/evals && /opt/evals/bin/pip install --no-cache-dir -c /src/constraints.txt '/src[actor]'

FROM base
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx \
    && useradd --create-home --uid 1000 node
# Add other agents, and the programs that your suite requires, here.
RUN npm install --global --no-audit --no-fund @anthropic-ai/claude-code@2.1.361 @openai/codex@0.182.0 \
    && npm cache clean --force
COPY --from=build /opt/evals /opt/evals
ARG ACTOR_PATH_IN_DOCKER_CONTEXT
RUN test -n "$ACTOR_PATH_IN_DOCKER_CONTEXT"
ENV PATH=/opt/evals/bin:$PATH LANG=C.UTF-8 ACTOR_DIRECTORY=$ACTOR_PATH_IN_DOCKER_CONTEXT
USER node
WORKDIR /home/node
CMD ["sh", "-c", "exec python -m trace_evals.tools.actors \"$(basename \"$ACTOR_DIRECTORY\")\""]
