#!/usr/bin/env bash
# Makes the workspace ready to work in, and returns. Start any server in the background.
set -e
