#!/bin/sh
# The `git` that OpenCode itself runs in a user's runtime. A workspace's repository can name programs
# for git to run, so git is confined to that workspace as its shell is.

# A snapshot's repository is OpenCode's own, and names none.
case "$1 $2" in
  *..*) ;;
  "--git-dir /var/opencode/"*) PATH=${PATH#*:} exec git "$@" ;;
esac
CHAMBERLAIN_SHELL_DIRECTORY=$PWD exec /run/chamberlain/shared/shell -c 'exec git "$@"' git "$@"
