#!/usr/bin/env node
// Deployments name this file, so it stays where it is.
import '../apps/cli/main';
