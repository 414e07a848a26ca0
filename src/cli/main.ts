#!/usr/bin/env node
// Deployments name this file, so it stays where it is.
import './compile-cache';
import '../apps/cli/main';
