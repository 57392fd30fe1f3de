# uvx runs this in a package's environment, with the command's name as $0. It prints where that command is and what
# uvx has set for it. A command from further down the PATH is left to uvx, which may refuse it.
program=${PATH%%:*}/$0
[ -x "$program" ] || exit
printf '\0%s' "$program" "PATH=$PATH" "UV=$UV"
# uvx holds this lock while a command runs, and `uv cache clean` waits for it.
case $program in
*/archive-v[0-9]*/*) printf '\0%s' "PI_MCP_LOCK=${program%/archive-v[0-9]*}/.lock" ;;
*/environments-v[0-9]*/*) printf '\0%s' "PI_MCP_LOCK=${program%/environments-v[0-9]*}/.lock" ;;
esac
