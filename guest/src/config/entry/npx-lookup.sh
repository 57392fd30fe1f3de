#!/bin/sh
# Written by pi-mcp-wasm. npx runs a package's command through this shell, which prints where that command is and what
# npx has set for it, and runs nothing. An install script comes through here too, and is run.
if [ "$npm_lifecycle_event" != npx ]; then
  unset npm_config_script_shell
  exec /bin/sh "$@"
fi
eval "set -- $2"
program=$(command -v "$1") || exit
printf '\0%s' "$program" "$PATH" "$NODE" "$npm_execpath" "$npm_config_user_agent" "$NODE_OPTIONS"
