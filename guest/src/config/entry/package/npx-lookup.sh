#!/bin/sh
# Written by pi-mcp-wasm. npx runs a package's command through this shell, which prints where that command is and what
# npx has set for it, and runs nothing. An install script comes through here too, and is run.
if [ "$npm_lifecycle_event" != npx ]; then
  unset npm_config_script_shell
  exec /bin/sh "$@"
fi
eval "set -- $2"
program=$(command -v "$1") || exit
printf '\0%s' "$program" "PATH=$PATH" "NODE=$NODE" "NODE_OPTIONS=$NODE_OPTIONS" "npm_command=$npm_command" \
  "npm_config_user_agent=$npm_config_user_agent" "npm_execpath=$npm_execpath" "npm_lifecycle_event=npx" \
  "npm_node_execpath=$npm_node_execpath"
# Node starts a quarter sooner with a compile cache. It goes with the package, and is as safe as that is.
case $program in
*/_npx/*) printf '\0%s' "NODE_COMPILE_CACHE=${NODE_COMPILE_CACHE:-${program%/node_modules/.bin/*}/compile-cache}" ;;
esac
