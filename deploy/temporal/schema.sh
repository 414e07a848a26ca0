#!/bin/sh
# Creates Temporal's two databases, or brings their schemas up to the image's version.
set -eu

export SQL_PASSWORD="$POSTGRES_PWD"

prepare() {
  tool="temporal-sql-tool --plugin postgres12 --ep $POSTGRES_SEEDS -p 5432 -u $POSTGRES_USER --db $1"
  $tool create
  $tool setup-schema -v 0.0
  $tool update-schema -d "/etc/temporal/schema/postgresql/v12/$2/versioned"
}

prepare temporal temporal
prepare temporal_visibility visibility
