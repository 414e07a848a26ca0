#!/bin/sh
# Prepares a namespace for Fanfold, on the cluster that the TEMPORAL_* variables name. It is safe to repeat.
set -eu

namespace="${TEMPORAL_NAMESPACE:-default}"

# The server may still be starting, and its services learn of a new namespace some seconds apart.
patiently() {
  for _ in $(seq 60); do
    "$@" && return
    sleep 2
  done
  echo "Gave up on: $*" >&2
  exit 1
}

create_namespace() {
  temporal operator namespace describe --namespace "$namespace" >/dev/null 2>&1 ||
    temporal operator namespace create --namespace "$namespace" --retention 720h
}

patiently create_namespace
patiently temporal operator search-attribute create --namespace "$namespace" \
  --name FanfoldPipeline --type Keyword \
  --name FanfoldStatus --type Keyword
